#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/rollouts/records.h"

namespace muster::core {

// Indexes a pair of anything. Where tasks are not divided, they are all on the first side.
enum Side : std::uint8_t { kFirstSide = 0, kRampSide = 1 };
inline constexpr std::array<Side, 2> kSides = {kFirstSide, kRampSide};

// Where tasks go: all to one version, or forked between two by their keys.
struct Split {
  std::array<std::string, 2> versions;
  bool is_forked = false;
  Percent percent;
  bool spares_retries = false;  // What has failed on the canary goes to the first side.

  static Split AllTo(const std::string& version) { return {.versions = {version, version}}; }

  static Split Of(const Ramp& ramp, bool is_trial) {
    if (!ramp.ramping || ramp.percent == kNoKeys) return AllTo(ramp.current);
    if (ramp.percent == kAllKeys && !is_trial) return AllTo(*ramp.ramping);
    return {.versions = {ramp.current, *ramp.ramping},
            .is_forked = true,
            .percent = ramp.percent,
            .spares_retries = is_trial};
  }

  [[nodiscard]] Side SideOf(KeyHash hash, bool failed_on_canary) const {
    return percent.Takes(hash) && !(spares_retries && failed_on_canary) ? kRampSide : kFirstSide;
  }
  [[nodiscard]] Side SideOf(const std::string& version) const {
    return is_forked && version == versions[kRampSide] ? kRampSide : kFirstSide;
  }
  bool operator==(const Split&) const = default;
};

}  // namespace muster::core
