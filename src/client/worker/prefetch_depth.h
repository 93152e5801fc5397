#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/limits.h"
#include "base/time.h"

namespace muster::client {

// As many tasks as the worker lately got through in one window. That doubles with each round trip
// while tasks are quick, and is 0 within two windows once they are slow.
class PrefetchDepth {
 public:
  static constexpr Duration kWindow = std::chrono::milliseconds(50);

  void Count(Duration ran, MonoTime now) {
    if (ran >= kWindow) return;
    if (now >= window_end_) {
      previous_ = now < window_end_ + kWindow ? current_ : 0;
      current_ = 0;
      window_end_ = now + kWindow;
    }
    ++current_;
  }

  [[nodiscard]] std::uint32_t At(MonoTime now) const {
    return now >= lapses_at() ? 0 : std::min(std::max(current_, previous_), kMaxPrefetch);
  }
  [[nodiscard]] MonoTime lapses_at() const { return window_end_ + kWindow; }

 private:
  MonoTime window_end_;
  std::uint32_t current_ = 0;
  std::uint32_t previous_ = 0;
};

}  // namespace muster::client
