#pragma once

#include <gmock/gmock.h>

#include "core/pool.h"

namespace muster::core {

using Kind = RolloutEvent::Kind;

// A pool whose workers and jobs are in the deployment "app". A worker is named for its version.
class VersionedPool : public Pool {
 public:
  using Pool::Pool;

  static WorkerProfile Of(const std::string& version, std::int64_t cpus, WorkerProfile rest = {}) {
    rest.target = {.deployment = "app", .version = version};
    return Offering(version.empty() ? "plain" : version, cpus, rest);
  }
  void Bring(const std::string& version, std::int64_t cpus, std::uint32_t prefetch = 0) {
    Join(Of(version, cpus), prefetch);
  }
  void Dismiss(const std::string& name) { Say(name, {.leaving = true}); }

  JobId Route(std::uint32_t tasks, Routing routing = {}, const Policy& policy = Needing(1),
              NewJob job = {}) {
    routing.deployment = "app";
    job.routing = std::move(routing);
    return Submit(tasks, policy, job);
  }

  Result<RolloutResult> Try(Kind kind, const std::string& version = "", RolloutChange rest = {}) {
    rest.kind = kind;
    rest.target = {.deployment = "app", .version = version};
    return core.ChangeRollout(rest);
  }
  // Returns whether it changed anything.
  bool Do(Kind kind, const std::string& version = "", const RolloutChange& rest = {}) {
    const Result<RolloutResult> result = Try(kind, version, rest);
    EXPECT_TRUE(result) << result.error().message;
    return result && result->changed;
  }
  void RampTo(const std::string& version, float percent) {
    Do(Kind::kRamp, version, {.percent = {percent}, .force = true});
  }
  // The message, or nothing if it is allowed.
  std::string Refusal(Kind kind, const std::string& version = "", const RolloutChange& rest = {}) {
    const Result<RolloutResult> result = Try(kind, version, rest);
    return result ? "" : result.error().message;
  }

  [[nodiscard]] DeploymentView App() const { return core.Deployments("app").at(0); }
  [[nodiscard]] std::map<std::string, VersionStatus> Statuses() const {
    std::map<std::string, VersionStatus> statuses;
    for (const VersionView& view : App().versions)
      statuses[view.record.target.version] = view.status;
    return statuses;
  }
  [[nodiscard]] VersionView Version(const std::string& name) const {
    const std::vector<VersionView> all = App().versions;
    const auto found = std::ranges::find(
        all, name, [](const VersionView& view) { return view.record.target.version; });
    return found == all.end() ? VersionView() : *found;
  }
};

// Whether a ramp takes a task that has the default key.
inline bool Ramps(JobId job, TaskIndex task, float percent) {
  return Percent{percent}.Takes(HashOf(fmt::format("{}:{}", Number(job), task + 1)));
}

}  // namespace muster::core
