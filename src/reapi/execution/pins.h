#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "blobs/cache.h"

namespace muster::reapi {

// What must not be evicted. A pin names only the roots of what it holds, and so costs the same for
// any action. The trees are walked when the cache is about to evict, which is seldom.
class Pins {
 public:
  struct Roots {
    blobs::BlobId action;
    blobs::BlobId command;
    blobs::BlobId inputs;
  };
  // It holds for as long as a copy of it lives, which must not be longer than this does.
  using Pin = std::shared_ptr<const Roots>;

  Pin Hold(Roots roots);
  // Calls `keep` with all that is pinned, and all that is in the other `trees`.
  Result<> Keep(blobs::Cache& cache, std::vector<blobs::BlobId> trees,
                const std::function<void(const blobs::BlobId&)>& keep);

 private:
  std::mutex mutex_;
  std::set<const Roots*> held_;
};

}  // namespace muster::reapi
