#pragma once

#include <cmath>
#include <cstdint>

namespace muster::core {

// FarmHash's Fingerprint32 of a routing key. It must never change, or keys would change sides.
using KeyHash = std::uint32_t;

// The share of keys that a ramp takes, from 0 to 100. To agree with Temporal on every key, it is
// a 32-bit float as Temporal's is: 33.3 is a little less than 33.3.
struct Percent {
  float value = 0;

  // Both sides of the comparison are exact in a double, so every machine agrees.
  [[nodiscard]] bool Takes(KeyHash hash) const {
    return value > 0 && 100 * (hash / 4294967296.0) <= static_cast<double>(value);
  }
  [[nodiscard]] std::int64_t Of(std::int64_t keys) const {
    return std::llround(static_cast<double>(keys) * value / 100);
  }
  auto operator<=>(const Percent&) const = default;
};

constexpr Percent kNoKeys{0};
constexpr Percent kAllKeys{100};

}  // namespace muster::core
