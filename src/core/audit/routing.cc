// Checks the routes, the sides of forked lanes, and what holds each version.
#include <algorithm>

#include "core/audit/audit.h"

namespace muster::core {
namespace {

Result<> RecountSorted(const Job& job, const Group& group, const Sorted& sorted, bool is_finished) {
  std::array<TaskSet, 2> sides;
  for (const TaskRange range : group.pending.Within({.end = sorted.end})) {
    for (TaskIndex task = range.first; task < range.end; ++task)
      sides.at(job.SideOf(group, task)).Insert(Only(task));
  }
  MUSTER_AUDIT(sides == sorted.sides && sorted.size() <= group.ready);
  const bool shows_both = !sides[kFirstSide].empty() && !sides[kRampSide].empty();
  MUSTER_AUDIT(!is_finished || shows_both || sorted.size() >= (job.record.gang ? 1 : group.ready));
  return {};
}

}  // namespace

Result<> Audit::RecountRoutes(const Core::Parts& parts, ShapeUses& uses) {
  Tally<const Route*> users;
  Tally<const Route*> ready;
  Tally<std::pair<const Route*, Side>> on_side;
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    if (job.record.gang) ++users[job.gang_route];
    for (const Group& group : job.groups) {
      MUSTER_AUDIT(*group.route->request ==
                   Request::Of(ShapeOf(*group.policy), job.record.routing));
      ++users[group.route];
      ready[&job.RouteOf(group)] += group.ready;
      const Sorted* sorted = job.SortedOf(group);
      for (const Side side : kSides) {
        const std::int64_t tasks = sorted == nullptr ? 0 : sorted->sides[side].size();
        on_side[{&job.RouteOf(group), side}] += tasks * (job.record.gang ? job.record.tasks : 1);
      }
    }
  }
  MUSTER_AUDIT(users.size() == parts.jobs.routes().all().size());
  for (const auto& [request, route] : parts.jobs.routes().all()) {
    const Target& target = request.shape.target;
    MUSTER_AUDIT(route.uses == users[&route] && route.ready == ready[&route]);
    MUSTER_AUDIT(route.split == (request.is_pinned ? Split::AllTo(target.version)
                                                   : parts.deployments.SplitOf(target.deployment)));
    for (const Side side : kSides) {
      ++uses[route.shapes[side]];
      MUSTER_AUDIT(route.sorted[side] == on_side[std::pair(&route, side)]);
      for (const Shape::Members& members : MembersOf(parts.shapes, route.shapes[side])) {
        MUSTER_AUDIT(parts.shapes[members.shape].target.version == route.split.versions[side]);
      }
    }
  }
  return {};
}

// Unless the sorter knows that it is behind, no task that it has not seen could be a head.
Result<> Audit::RecountSides(const Core::Parts& parts) {
  const Sorter& sorter = parts.jobs.sorter_;
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    for (const Group& group : job.groups) {
      if (!job.IsListed(group) || !job.RouteOf(group).split.is_forked) continue;
      if (const Sorted* sorted = job.SortedOf(group)) {
        MUSTER_TRY(RecountSorted(job, group, *sorted,
                                 !sorter.unfinished_.contains({id, group.tasks.first})));
        continue;
      }
      const Sorter::LaneId lane(job.leaf->id, job.LaneOf(group));
      const auto frontier = sorter.frontiers_.find(lane);
      MUSTER_AUDIT(frontier != sorter.frontiers_.end() &&
                   frontier->second.last < job.EntryOf(group));
      for (const Side side : kSides) {
        const Lanes::Lane* ahead = job.leaf->lanes.Find(sorter.SideOf(lane.second, side));
        MUSTER_AUDIT(sorter.thirsty_.contains(lane) ||
                     (ahead != nullptr && *ahead->begin() < job.EntryOf(group)));
      }
    }
  }
  return {};
}

Result<> Audit::RecountVersions(const Core::Parts& parts) {
  const Deployments& deployments = parts.deployments;
  Tally<Target> pinned;
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    const Routing& routing = job.record.routing;
    if (!routing.pinned || job.leaf == nullptr) continue;
    MUSTER_AUDIT(job.record.phase == Phase::kLive);
    ++pinned[{routing.deployment, *routing.pinned}];
  }
  Tally<Target> workers;
  for (const auto& [id, worker] : parts.roster.workers_) {
    if (worker.status.lost_at) continue;
    const Target& target = worker.profile->target;
    ++workers[target];
    MUSTER_AUDIT(target.version.empty() || deployments.versions_.contains(target));
    for (const AttemptId held : worker.prefetched) {
      const Attempt& attempt = worker.attempts.at(held);
      const ShapeId shape = parts.jobs.Find(attempt.job)->ShapeOf(attempt.task);
      MUSTER_AUDIT(!worker.session || attempt.recalled || parts.shapes[shape].target == target);
    }
  }
  MUSTER_AUDIT(pinned == deployments.pinned_jobs_ && workers == deployments.workers_);
  for (const auto& [name, record] : deployments.records_) {
    MUSTER_AUDIT(record.ramp.ramping != record.ramp.current);
    MUSTER_AUDIT(deployments.versions_.contains({name, record.ramp.current}) &&
                 deployments.versions_.contains({name, record.ramp.ramping.value_or("")}));
    MUSTER_AUDIT(record.rollout.has_value() == deployments.rolling_out_.contains(name));
    MUSTER_AUDIT(!record.rollout ||
                 record.ramp.percent == record.rollout->plan.steps.at(record.rollout->step));
  }
  return {};
}

}  // namespace muster::core
