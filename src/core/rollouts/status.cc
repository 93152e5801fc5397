// Deployments, for people.
#include <set>

#include "core/rollouts/director.h"

namespace muster::core {
namespace {

// Nothing of it is stored, so it can never lag behind the routing or the work.
VersionStatus StatusOf(const VersionView& view, const Ramp& ramp, bool holds_tasks) {
  const std::string& version = view.record.target.version;
  if (ramp.current == version) return VersionStatus::kCurrent;
  if (ramp.ramping == version) return VersionStatus::kRamping;
  if (view.pinned_jobs > 0 || holds_tasks) return VersionStatus::kDraining;
  return view.record.was_used ? VersionStatus::kDrained : VersionStatus::kInactive;
}

}  // namespace

// It has an entry for whatever has workers, a fleet or unfinished jobs.
std::map<Target, VersionView> Director::CountWork() const {
  std::map<Target, VersionView> work;
  for (const auto& [shape, tasks] : jobs_.routes().Backlog())
    work[shapes_[shape].target].backlog += tasks;
  for (const auto& [request, route] : jobs_.routes().all()) work[request.shape.target];
  for (const auto& [name, fleet] : fleets_.all()) work[fleet.newest().worker.target];
  for (const auto& [name, id] : roster_.by_name()) {
    const Worker& worker = roster_[id];
    if (worker.status.lost_at) continue;
    VersionView& view = work[worker.kind.target];
    view.running += std::ssize(worker.attempts) - std::ssize(worker.prefetched);
    view.backlog += std::ssize(worker.prefetched);
  }
  return work;
}

DeploymentView Director::View(const std::string& name,
                              const std::map<Target, VersionView>& work) const {
  DeploymentView view{.record = deployments_.RecordOf(name)};
  const auto describe = [&](const Target& target) {
    const auto counted = work.find(target);
    VersionView version = counted == work.end() ? VersionView() : counted->second;
    version.record = deployments_.RecordOf(target);
    version.workers = deployments_.Workers(target);
    version.pinned_jobs = deployments_.PinnedJobs(target);
    version.status = StatusOf(version, view.record.ramp, version.running + version.backlog > 0);
    return version;
  };
  for (const VersionRecord* version : deployments_.VersionsOf(name))
    view.versions.push_back(describe(version->target));
  // Work may be pinned to one that has yet to appear.
  for (auto entry = work.upper_bound({.deployment = name});
       entry != work.end() && entry->first.deployment == name; ++entry) {
    if (!deployments_.versions().contains(entry->first) &&
        deployments_.PinnedJobs(entry->first) > 0)
      view.versions.push_back(describe(entry->first));
  }
  view.unversioned = describe({.deployment = name});
  if (view.record.rollout) view.waiting_for = WaitingFor(view.record);
  return view;
}

std::vector<DeploymentView> Director::Views(const std::string& name) const {
  const std::map<Target, VersionView> work = CountWork();
  std::set<std::string> names;
  for (const auto& [known, record] : deployments_.records()) names.insert(known);
  for (const auto& [target, counts] : work) names.insert(target.deployment);
  std::vector<DeploymentView> views;
  for (const std::string& known : names) {
    if (name.empty() || known == name) views.push_back(View(known, work));
  }
  return views;
}

}  // namespace muster::core
