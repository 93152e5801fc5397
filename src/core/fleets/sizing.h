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

// What one version of a fleet asks for.
struct Wish {
  std::int64_t workers = 0;
  std::int64_t needed = 0;    // Of those, the ones that would have a task now.
  std::int64_t tasks = 0;     // That it runs, or that wait for it.
  std::int64_t together = 1;  // That a gang needs before any of them is of use.
  std::int64_t had = 0;
};

// Shares of the total. First, in order, each gets those that it needs together if they are left,
// and else one, which may be beyond the total unless that is strict. Needs come next, in proportion
// to tasks. What is left then stays where it was, so that a worker is replaced only for a task's
// sake.
std::vector<std::int64_t> Apportion(const std::vector<Wish>& wishes, std::int64_t total,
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
