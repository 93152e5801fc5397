#include "ramp_load.h"

#include <algorithm>

#include "core/core.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

using Kind = core::RolloutEvent::Kind;

constexpr std::uint32_t kRampWorkers = 100;

// Returns how many tasks it granted to each version.
std::map<std::string, std::int64_t> Step(core::Core& core) {
  core.Step();
  const std::uint64_t batch = core.batch();
  std::map<std::string, std::int64_t> grants;
  for (const core::Orders& orders : core.TakeChanges().orders) {
    for (const core::Assignment& assignment : orders.assignments)
      grants[Number(orders.session) % 2 == 0 ? "v1" : "v2"] += std::ssize(assignment.grants);
  }
  core.Committed(batch);
  return grants;
}

// Even ones are of v1, and odd ones of v2.
void Join(core::Core& core, std::uint32_t worker) {
  const core::WorkerProfile profile{.name = fmt::format("w{}", worker),
                                    .incarnation = 1,
                                    .capacity = {.cpu_millis = 1000},
                                    .runs_commands = true,
                                    .target = {.version = worker % 2 == 0 ? "v1" : "v2"}};
  core.OnSync(SessionId{worker}, {.hello = core::Hello{.profile = profile, .connection = 1}});
}

}  // namespace

Result<std::string> MeasureRamp(std::uint32_t tasks, std::uint32_t job_size) {
  core::Core core({.max_ready = tasks}, {}, {});
  for (std::uint32_t left = tasks; left > 0; left -= std::min(left, job_size)) {
    MUSTER_TRY(core.Submit({.queue = "root.default",
                            .groups = {{.count = std::min(left, job_size),
                                        .policy = {.resources = {.cpu_millis = 1000}}}}}));
  }
  // The backlog is there before any version is, so nothing can have been prepared for the ramp.
  Step(core);
  for (std::uint32_t worker = 0; worker < kRampWorkers; ++worker) Join(core, worker);
  MUSTER_TRY(core.ChangeRollout({.kind = Kind::kCurrent, .target = {.version = "v1"}}));
  Step(core);

  double worst = 0;
  double worst_step = 0;
  for (const float percent : {10.0F, 60.0F, 0.0001F, 99.9F, 100.0F, 0.0F, 33.3F}) {
    const Stopwatch change;
    MUSTER_TRY(core.ChangeRollout(
        {.kind = Kind::kRamp, .target = {.version = "v2"}, .percent = {percent}}));
    Step(core);
    worst = std::max(worst, change.seconds());
    while (core.TimeToNextStep() == Duration(0)) {
      const Stopwatch step;
      Step(core);
      worst_step = std::max(worst_step, step.seconds());
    }
  }
  Join(core, kRampWorkers);
  Join(core, kRampWorkers + 1);
  if (Step(core).size() != 2 && tasks > 10 * kRampWorkers)
    return Fail(Code::kInternal, "the tasks did not follow the ramp");
  return fmt::format(R"("job_size": {}, "stall_ms": {:.3f}, "later_step_ms": {:.3f})", job_size,
                     worst * 1000, worst_step * 1000);
}

}  // namespace muster::bench
