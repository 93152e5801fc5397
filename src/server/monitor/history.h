#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "base/histogram.h"
#include "core/commands.h"
#include "muster/v1/activity.pb.h"

namespace muster::server {

// What happened in a stretch of time.
struct Flow {
  std::int64_t submitted = 0;
  std::int64_t succeeded = 0;
  std::int64_t failed = 0;
  Histogram waits;

  Flow& operator+=(const Flow& other);
};

// A partition's last day, in coarser steps the further back it goes. A step in which nothing
// happened takes no memory.
class History {
 public:
  static constexpr Duration kLongestPeriod = std::chrono::days(1);

  explicit History(WallTime began = {}) : began_(began) {}

  void Add(WallTime now, const Flow& flow);
  void Set(WallTime now, const core::Totals& totals);
  [[nodiscard]] v1::History Read(WallTime now, Duration period) const;

 private:
  struct Step {
    WallTime at;
    Flow flow;
    core::Totals totals;  // At its end.
  };
  struct Tier {
    Duration width{0};
    Duration reach{0};
    std::deque<Step> steps;  // The first may be out of reach, for the sake of its totals.

    Step& At(WallTime now);
  };

  WallTime began_;
  std::array<Tier, 3> tiers_{{{.width = std::chrono::seconds(1), .reach = std::chrono::minutes(15)},
                              {.width = std::chrono::seconds(20), .reach = std::chrono::hours(3)},
                              {.width = std::chrono::minutes(4), .reach = kLongestPeriod}}};
};

}  // namespace muster::server
