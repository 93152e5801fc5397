#pragma once

#include "blobs/bucket/bucket.h"
#include "blobs/quota.h"
#include "blobs/shared/index.h"

namespace muster::blobs::shared {

// Keeps the cache near its capacity. Rounds on several servers may overlap, since each removal
// checks that its item has gone unused.
//
// What the grace spares will soon be evictable, and a bucket does not fill up. So rather than
// refuse an upload for that, the cache may grow to twice its capacity.
class Room final : public Quota {
 public:
  Room(std::int64_t capacity, const Policy& policy, Index& index, Bucket& bucket);

 private:
  // One pass from the least recently used, in steps.
  struct Sweep {
    WallTime after = WallTime::min();
    WallTime before;
    std::function<bool(const Item&)> is_needed;
    std::int64_t pinned = 0;
    std::int64_t freed = 0;
  };

  // Positive if the capacity is passed.
  [[nodiscard]] std::int64_t Excess() const { return index_.size() + claimed() - capacity(); }
  [[nodiscard]] bool MayOverdraw() const {
    return Excess() <= overdraft_ && pinned_ + claimed() <= capacity();
  }
  Result<> Make(std::int64_t bytes) override;
  Result<> RunRound();
  // False at the end.
  Result<bool> Advance(Sweep& sweep, std::int64_t wanted);

  const std::int64_t overdraft_;
  Index& index_;
  Bucket& bucket_;
  // What the last round found that live tasks need. Until one has, it could be everything.
  std::atomic<std::int64_t> pinned_;
};

}  // namespace muster::blobs::shared
