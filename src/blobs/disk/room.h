#pragma once

#include "blobs/disk/disk_cache.h"
#include "blobs/disk/large_files.h"
#include "blobs/quota.h"

namespace muster::blobs::disk {

// Keeps the cache within its capacity and its disk, by rounds of eviction.
class Room final : public Quota {
 public:
  Room(std::filesystem::path directory, std::int64_t capacity, DiskSurroundings surroundings,
       Index& index, const LargeFiles& files);

 private:
  // Each is positive if that limit is passed.
  [[nodiscard]] std::int64_t OverCapacity() const { return index_.size() + claimed() - capacity(); }
  [[nodiscard]] std::int64_t OverDisk(std::int64_t bytes) const;
  // These are for bytes that `claimed` already counts.
  [[nodiscard]] bool Fits(std::int64_t bytes) const {
    return OverCapacity() <= 0 && OverDisk(bytes) <= 0;
  }
  Result<> Make(std::int64_t bytes) override;
  Result<> RunRound(std::int64_t bytes);
  Result<> Evict(Index::Sweep& sweep, std::int64_t bytes);

  const std::filesystem::path directory_;
  const DiskSurroundings surroundings_;
  Index& index_;
  const LargeFiles& files_;
};

}  // namespace muster::blobs::disk
