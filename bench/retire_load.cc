#include <algorithm>
#include <random>

#include "core/fleets/reconcile.h"
#include "fleet_load.h"
#include "stopwatch.h"

namespace muster::bench {

Result<std::string> MeasureRetiring(std::uint32_t workers, std::uint32_t victims) {
  constexpr int kRounds = 21;
  std::mt19937_64 random(1);
  std::vector<core::NodeLoad> nodes(1 + (workers / 8));
  for (std::size_t i = 0; i < nodes.size(); ++i) nodes[i].name = fmt::format("pool-1-node-{}", i);
  std::vector<core::Member> members;
  for (std::uint32_t i = 0; i < workers; ++i) {
    core::NodeLoad& node = nodes[random() % nodes.size()];
    ++node.workers;
    using enum core::Member::State;
    members.push_back({.state = random() % 10 < 3 ? kBusy : kIdle, .node = &node});
  }
  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) {
    const Stopwatch stopwatch;
    const core::Reconciliation plan =
        core::Reconcile(members, {.size = std::int64_t{workers} - victims}, {.stops = victims});
    times.push_back(stopwatch.seconds() * 1000);
    if (plan.retire.size() != victims) return Fail(Code::kInvalid, "there are too few workers");
  }
  std::ranges::sort(times);
  return fmt::format(R"("victims": {}, "median_ms": {:.3f}, "worst_ms": {:.3f})", victims,
                     times[kRounds / 2], times.back());
}

}  // namespace muster::bench
