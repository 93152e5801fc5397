#pragma once

#include <compare>
#include <cstdint>
#include <limits>

#include "base/ids.h"

namespace muster::core {

// A job's place in line: higher priority first, then earlier submission.
struct Rank {
  std::int32_t priority = 0;
  JobId job{};

  std::strong_ordering operator<=>(const Rank& other) const {
    return priority != other.priority ? other.priority <=> priority : job <=> other.job;
  }
  bool operator==(const Rank&) const = default;
};

constexpr Rank kFirstRank{.priority = std::numeric_limits<std::int32_t>::max()};
constexpr Rank kLastRank{.priority = std::numeric_limits<std::int32_t>::min(),
                         .job = JobId{std::numeric_limits<std::int64_t>::max()}};

}  // namespace muster::core
