#pragma once

#include <atomic>
#include <mutex>

#include "base/time.h"
#include "blobs/cache.h"
#include "blobs/item.h"

namespace muster::blobs {

// What keeping a cache to its capacity by rounds of eviction takes, wherever its blobs are.
class Quota {
 public:
  // Room for bytes that are on their way to the index, held for as long as this lives.
  class Claim {
   public:
    explicit Claim(Quota& quota) : quota_(quota) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { Release(); }

    // It may run a round, or wait for one.
    Result<> Grow(std::int64_t bytes);
    void Release() { quota_.claimed_ -= std::exchange(bytes_, 0); }

   private:
    Quota& quota_;
    std::int64_t bytes_ = 0;
  };

  virtual ~Quota() = default;

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  void SetKeeper(Cache::Keeper keeper);
  // kInvalid if no eviction could ever make room for it.
  Result<> CheckFits(const Item& item) const;

 protected:
  // A round frees a tenth more than it must, so that rounds are rare.
  static constexpr std::int64_t kSlack = 10;

  // `rest` is the least time between rounds that find too little to evict.
  Quota(std::int64_t capacity, Duration rest) : capacity_(capacity), rest_(rest) {}

  [[nodiscard]] std::int64_t claimed() const { return claimed_; }
  std::mutex& round_mutex() { return round_mutex_; }

  // The callers of these hold `round_mutex`.
  [[nodiscard]] bool MayRunRound() const;
  // Tells whether live tasks need an item. A failure begins a rest.
  Result<std::function<bool(const Item&)>> AskKeeper(MonoTime round_began);
  void Rest(MonoTime round_began);
  [[nodiscard]] std::unexpected<Error> Refuse(std::string message) const;
  [[nodiscard]] std::unexpected<Error> RefuseAsTaken() const;

 private:
  // For bytes that `claimed` already counts.
  virtual Result<> Make(std::int64_t bytes) = 0;

  const std::int64_t capacity_;
  const Duration rest_;
  std::atomic<std::int64_t> claimed_ = 0;

  std::mutex round_mutex_;
  Cache::Keeper keeper_;
  MonoTime rests_until_;
};

}  // namespace muster::blobs
