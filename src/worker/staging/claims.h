#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "blobs/blob_id.h"
#include "worker/staging/effort.h"

namespace muster::staging {

using blobs::BlobId;

// Who is downloading what, so that a blob comes once however many tasks want it.
class Claims {
 public:
  struct Ways {
    // Uses the blob and returns true, if the worker has it.
    std::function<Result<bool>(const BlobId&)> from_cache;
    // Downloads, caches and uses one large blob, or a batch of small ones.
    std::function<Result<>(std::span<const BlobId>)> from_server;
  };

  // Gets each of these, which all differ, in one of the two ways.
  Result<> Gather(std::vector<BlobId> wanted, const Ways& ways, const Effort& effort);

 private:
  class Batch;

  bool Claim(const BlobId& id, const Effort& effort);
  void Release(std::span<const BlobId> ids, const Effort& effort);
  Result<> Await(const BlobId& id, const Effort& effort);
  [[nodiscard]] bool IsClaimed(const BlobId& id) const;

  std::mutex mutex_;
  std::condition_variable_any released_;
  absl::flat_hash_map<BlobId, const Effort*> holders_;
};

}  // namespace muster::staging
