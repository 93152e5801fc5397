#pragma once

#include <chrono>
#include <cstdint>

namespace muster {

using Duration = std::chrono::microseconds;

// For leases and pacing. It means nothing to another process, so it is never stored or sent.
using MonoTime = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For schedules and records. It can jump either way.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

struct Now {
  MonoTime mono;
  WallTime wall;
};

constexpr Duration FromMillis(std::int64_t millis) { return std::chrono::milliseconds(millis); }
constexpr std::int64_t ToMillis(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}
// For people and their tools. The core counts in integers.
constexpr double InSeconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
constexpr std::int64_t ToUnixMillis(WallTime time) { return ToMillis(time.time_since_epoch()); }

}  // namespace muster
