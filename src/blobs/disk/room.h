#pragma once

#include <atomic>
#include <mutex>

#include "blobs/disk/disk_cache.h"
#include "blobs/disk/large_files.h"

namespace muster::blobs::disk {

// Keeps the cache within its capacity and its disk, by rounds of eviction.
class Room {
 public:
  // Room for bytes that are on their way to the index, held for as long as this lives.
  class Claim {
   public:
    explicit Claim(Room& room) : room_(room) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { Release(); }

    // It may run a round, or wait for one.
    Result<> Grow(std::int64_t bytes);
    void Release() { room_.claimed_ -= std::exchange(bytes_, 0); }

   private:
    Room& room_;
    std::int64_t bytes_ = 0;
  };

  Room(std::filesystem::path directory, std::int64_t capacity, DiskSurroundings surroundings,
       Index& index, const LargeFiles& files);

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  void SetKeeper(Cache::Keeper keeper);
  // kInvalid if no eviction could ever make room for it.
  Result<> CheckFits(const Item& item) const;

 private:
  // Each is positive if that limit is passed.
  [[nodiscard]] std::int64_t OverCapacity() const { return index_.size() + claimed_ - capacity_; }
  [[nodiscard]] std::int64_t OverDisk(std::int64_t bytes) const;
  // These are for bytes that `claimed_` already counts.
  [[nodiscard]] bool Fits(std::int64_t bytes) const {
    return OverCapacity() <= 0 && OverDisk(bytes) <= 0;
  }
  Result<> Make(std::int64_t bytes);
  Result<> RunRound(std::int64_t bytes);
  Result<> Evict(Index::Sweep& sweep, std::int64_t bytes);
  [[nodiscard]] Error Refusal(std::string message) const;

  const std::filesystem::path directory_;
  const std::int64_t capacity_;
  const DiskSurroundings surroundings_;
  Index& index_;
  const LargeFiles& files_;
  std::atomic<std::int64_t> claimed_ = 0;

  std::mutex round_mutex_;
  Cache::Keeper keeper_;
  MonoTime rests_until_;
};

}  // namespace muster::blobs::disk
