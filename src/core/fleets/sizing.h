#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/fleets/records.h"

// How large a fleet should be.
namespace muster::core {

// `needed` is its busy workers, and those that waiting tasks would fill. The size stays as it is
// while the rest are within the idle buffer. The minimum and the maximum are left to the caller.
std::int64_t WithBuffer(const Autoscale& autoscale, std::int64_t size, std::int64_t needed);

// Wishes cut down in proportion to fit the total. Each that wants any gets one, in order, and
// beyond the total unless that is strict.
std::vector<std::int64_t> Apportion(std::vector<std::int64_t> wishes, std::int64_t total,
                                    bool is_strict);

// Follows a wanted size up at once, and down only to the most that a whole cooldown has wanted.
class Damper {
 public:
  explicit Damper(std::int64_t size = 0) : size_(size) {}

  std::int64_t Follow(std::int64_t wanted, MonoTime now, Duration cooldown);
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::int64_t size_;
  std::optional<MonoTime> too_large_since_;
  std::int64_t peak_ = 0;  // Since then.
};

}  // namespace muster::core
