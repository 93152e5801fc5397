#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/random.h"
#include "base/time.h"

namespace muster::http {

// Pauses that double, and that differ a little so that clients do not all come back together.
class Backoff {
 public:
  // `asked` is the server's Retry-After.
  void Pause(Duration asked, const std::stop_token& stop) {
    const Duration least = std::max(next_, std::min(asked, kLongestAsked));
    next_ = std::min(2 * next_, kLongest);
    const Duration jitter(static_cast<Duration::rep>(RandomNumber() % (least / 4).count()));
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, least + jitter, [] { return false; });
  }

  void Reset() { next_ = kFirst; }

 private:
  static constexpr Duration kFirst = std::chrono::milliseconds(200);
  static constexpr Duration kLongest = std::chrono::seconds(15);
  static constexpr Duration kLongestAsked = std::chrono::minutes(5);

  Duration next_ = kFirst;
};

}  // namespace muster::http
