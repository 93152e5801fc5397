#pragma once

#include <functional>

#include "core/versioned_pool.h"

namespace muster::core {

inline FleetSpec FleetOf(std::string name, FleetPolicy policy, std::int64_t cpus = 1,
                         Target target = {}) {
  return {.name = std::move(name),
          .policy = policy,
          .made_from = {.worker = {.capacity = {.cpu_millis = 1000 * cpus},
                                   .runs_commands = true,
                                   .target = std::move(target)}}};
}

inline FleetPolicy UpTo(std::int64_t max, std::int64_t idle = 0) {
  return {.autoscale = Autoscale{.max = max, .min_idle = {idle}, .max_idle = {idle}}};
}

// A pool with a provider that does as it is told, when it is told to.
class FleetPool : public VersionedPool {
 public:
  using VersionedPool::VersionedPool;

  FleetView Set(const FleetSpec& spec) { return core.ApplyFleet(spec).value(); }
  [[nodiscard]] FleetView Fleet(const std::string& name = "ci") const {
    return core.Fleets(name, true).at(0);
  }
  [[nodiscard]] std::vector<MemberRecord> Members(MemberPhase phase) const {
    std::vector<MemberRecord> members;
    for (const FleetView& fleet : core.Fleets("", true)) {
      for (const MemberView& member : fleet.members) {
        if (member.record.phase == phase) members.push_back(member.record);
      }
    }
    return members;
  }
  [[nodiscard]] std::map<std::string, int> CountBy(const auto& key) const {
    std::map<std::string, int> counts;
    for (const WorkerView& worker : core.Workers()) ++counts[std::invoke(key, worker.profile)];
    return counts;
  }
  [[nodiscard]] std::map<std::string, int> Nodes() const { return CountBy(&WorkerProfile::node); }
  [[nodiscard]] std::map<std::string, int> Versions() const {
    return CountBy([](const WorkerProfile& worker) { return worker.target.version; });
  }

  // Every member that has been ordered connects: where it must, or else on these nodes in turn.
  void Boot(const Names& nodes = {}, std::uint32_t prefetch = 0) {
    std::size_t next = 0;
    for (const MemberRecord& member : Members(MemberPhase::kOrdered)) {
      WorkerProfile profile = core.TemplateOf(member.fleet, member.name).value().value().worker;
      profile.name = member.name;
      profile.fleet = member.fleet;
      profile.incarnation = 1;
      profile.node = member.is_gathering ? member.node
                     : nodes.empty()     ? member.name
                                         : nodes[next++ % nodes.size()];
      Join(profile, prefetch);
    }
  }

  // Returns the grants. Stopping members go, and unless told otherwise ordered ones come.
  std::vector<Given> Run(Duration time, bool boots = true) {
    std::vector<Given> grants;
    for (; time > 0s; time -= 1s) {
      if (boots) Boot();
      for (const MemberRecord& member : Members(MemberPhase::kStopping))
        core.OnProviderReport({.kind = ProviderReport::Kind::kStopped, .member = member.name});
      Names alive;
      for (const WorkerView& worker : core.Workers()) alive.push_back(worker.profile.name);
      std::ranges::copy(Pass(1s, alive), std::back_inserter(grants));
    }
    return grants;
  }
};

}  // namespace muster::core
