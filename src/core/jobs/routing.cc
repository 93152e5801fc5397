// A job's ties to its deployment: its routes, and its pin.
#include "core/jobs/job_book.h"

namespace muster::core {

Route& JobBook::AcquireRoute(const Group& group, const Routing& routing) {
  const bool is_usual = group.policy == last_policy_ && !routing.pinned;
  Route* last = is_usual && last_route_ ? routes_.Find(*last_route_) : nullptr;
  if (last != nullptr && last->Follows(routing.deployment)) {
    ++last->uses;
    return *last;
  }
  Route& route = routes_.Acquire(Request::Of(ShapeOf(*group.policy), routing));
  if (is_usual) last_route_ = route.id;
  return route;
}

void JobBook::AcquireRoutes(Job& job) {
  const Routing& routing = job.record.routing;
  for (Group& group : job.groups) group.route = &AcquireRoute(group, routing);
  if (!job.record.gang) return;
  Request gang = Request::Of(Shape(), routing);
  gang.shape.rules = job.record.gang->rules;
  for (const Group& group : job.groups) {
    gang.members.emplace_back(group.route->id, group.tasks.size());
    AddTimes(gang.shape.resources, group.policy->resources, group.tasks.size());
  }
  job.gang_route = &routes_.Acquire(gang);
}

// The new routes come first, so that a shape that both have keeps its id. It must be unlisted.
void JobBook::RenewRoutes(Job& job) {
  std::vector<Route*> former;
  if (job.record.gang) former.push_back(job.gang_route);
  for (Group& group : job.groups) {
    former.push_back(group.route);
    routes_.CountReady(job.RouteOf(group), -std::int64_t{group.ready});
    group.sorted.reset();
  }
  AcquireRoutes(job);
  for (const Group& group : job.groups) routes_.CountReady(job.RouteOf(group), group.ready);
  for (Route* route : former) routes_.Release(*route);
}

void JobBook::Reroute(const std::string& deployment) {
  if (!routes_.Follow(deployment)) return;
  sorter_.Reroute(deployment);
  sorter_.CatchUp();
}

// For an unfinished job, as it joins or leaves its leaf.
void JobBook::CountRouting(const Job& job, int sign) {
  const Routing& routing = job.record.routing;
  Count(job.leaf->deployments, routing.deployment, sign);
  if (routing.pinned) deployments_.CountPinnedJob({routing.deployment, *routing.pinned}, sign);
}

void JobBook::PinOnce(Job& job, const std::string& version) {
  if (job.record.routing.pinned) return;
  SetListed(job, false);
  CountRouting(job, -1);
  job.record.routing.pinned = version;
  job.record.routing.pin = true;
  CountRouting(job, +1);
  RenewRoutes(job);
  SetListed(job, true);
  UpdateLine(job);
  Touch(job);
}

// From a dependency that has succeeded.
void JobBook::Inherit(Job& job, const Routing& dependency) {
  if (dependency.pin && dependency.pinned && dependency.deployment == job.record.routing.deployment)
    PinOnce(job, *dependency.pinned);
}

void JobBook::Inherit(Job& job, const std::vector<Dependency>& dependencies) {
  for (const Dependency& dependency : dependencies) {
    if (dependency.standing == Dependency::Standing::kSucceeded) Inherit(job, dependency.routing);
  }
}

}  // namespace muster::core
