#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "core/jobs/job.h"
#include "core/placement/footprint.h"

namespace muster::core {

// Which workers have lately fetched or made which blobs. They may have dropped them since.
class Locality {
 public:
  void Note(WorkerId worker, BlobKey key);
  // Those that have any of it, in order of how many of its bytes.
  struct Holder {
    WorkerId worker{};
    std::int64_t bytes = 0;
  };
  [[nodiscard]] std::vector<Holder> HoldersOf(const Footprint& footprint) const;

 private:
  using Workers = absl::InlinedVector<WorkerId, 2>;  // The latest last.
  // When the first is full it replaces the second, which forgets what has gone unused.
  absl::flat_hash_map<BlobKey, Workers> recent_;
  absl::flat_hash_map<BlobKey, Workers> older_;
};

}  // namespace muster::core
