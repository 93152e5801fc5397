#pragma once

#include <functional>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/time.h"
#include "client/sleep.h"

namespace muster::cli {

// Calls `ring` on another thread after `delay`, unless the returned thread is stopped or destroyed
// first. That also sets the token that `ring` is given.
[[nodiscard]] inline std::jthread SetAlarm(Duration delay,
                                           std::function<void(const std::stop_token&)> ring) {
  return std::jthread([delay, ring = std::move(ring)](const std::stop_token& stop) {
    if (SleepUnlessStopped(delay, stop)) ring(stop);
  });
}

}  // namespace muster::cli
