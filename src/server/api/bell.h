#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/time.h"

namespace muster::server {

// Any number of rings is one wake-up.
class Bell {
 public:
  void Ring() {
    const std::scoped_lock lock(mutex_);
    has_rung_ = true;
    ringing_.notify_one();
  }
  // Returns whether it rang.
  bool Wait(Duration longest) {
    std::unique_lock lock(mutex_);
    return ringing_.wait_for(lock, longest, [&] { return std::exchange(has_rung_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ringing_;
  bool has_rung_ = false;
};

}  // namespace muster::server
