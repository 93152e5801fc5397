#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/time.h"

namespace muster {

// Counts of durations, from a millisecond to a day.
struct Histogram {
  static constexpr auto kBounds = [] {
    using namespace std::chrono_literals;
    return std::to_array<Duration>({1ms,   2500us, 5ms,    10ms, 25ms, 50ms, 100ms, 250ms,
                                    500ms, 1s,     2500ms, 5s,   10s,  30s,  1min,  2min,
                                    5min,  10min,  30min,  1h,   3h,   8h,   24h});
  }();

  // Of those above the bound before, and at most this one. The last is for all the rest.
  std::array<std::int64_t, kBounds.size() + 1> counts{};
  std::int64_t total = 0;
  // In two parts, since microseconds alone would overflow within a busy server's life.
  std::chrono::seconds whole_sum{0};
  Duration rest_of_sum{0};
  Duration shortest = Duration::max();
  Duration longest{0};

  void Add(Duration duration) {
    duration = std::max(duration, Duration(0));
    ++counts[std::ranges::lower_bound(kBounds, duration) - kBounds.begin()];
    ++total;
    whole_sum += std::chrono::floor<std::chrono::seconds>(duration);
    rest_of_sum += duration % std::chrono::seconds(1);
    shortest = std::min(shortest, duration);
    longest = std::max(longest, duration);
  }

  Histogram& operator+=(const Histogram& other) {
    if (other.total == 0) return *this;
    std::ranges::transform(counts, other.counts, counts.begin(), std::plus());
    total += other.total;
    whole_sum += other.whole_sum;
    rest_of_sum += other.rest_of_sum;
    shortest = std::min(shortest, other.shortest);
    longest = std::max(longest, other.longest);
    return *this;
  }

  // It takes each bucket to be filled evenly, as far as the extremes allow.
  [[nodiscard]] Duration Percentile(std::int64_t percent) const {
    std::int64_t rank = total * percent;  // In hundredths.
    for (std::size_t i = 0; i < counts.size(); rank -= 100 * counts[i++]) {
      if (counts[i] == 0 || rank > 100 * counts[i]) continue;
      const Duration low = i == 0 ? shortest : std::max(kBounds[i - 1], shortest);
      const Duration high = i == kBounds.size() ? longest : std::min(kBounds[i], longest);
      return low + ((high - low) * (10 * rank / counts[i]) / 1000);
    }
    return longest;
  }
};

}  // namespace muster
