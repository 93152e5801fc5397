#include "core/rollouts/routes.h"

namespace muster::core {

Request Request::Of(Shape shape, const Routing& routing) {
  shape.target = {.deployment = routing.deployment, .version = routing.pinned.value_or("")};
  return {.shape = std::move(shape), .is_pinned = routing.pinned.has_value()};
}

Route& Routes::Acquire(const Request& request) {
  const auto [entry, is_new] = routes_.try_emplace(request);
  Route& route = entry->second;
  ++route.uses;
  if (!is_new) return route;
  route.id = TakeNext(next_id_);
  route.request = &entry->first;
  by_id_.emplace(route.id, &route);
  const Target& target = request.shape.target;
  Resolve(route, request.is_pinned ? Split::AllTo(target.version)
                                   : deployments_.SplitOf(target.deployment));
  return route;
}

Route* Routes::Find(RouteId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

void Routes::Release(Route& route) {
  if (--route.uses > 0) return;
  for (const ShapeId shape : route.shapes) shapes_.Release(shape);
  by_id_.erase(route.id);
  routes_.erase(routes_.find(*route.request));
}

void Routes::CountReady(Route& route, std::int64_t change) const {
  if (route.ready == 0) route.unserved_since.fill(now_.mono);
  route.ready += change;
}

bool Routes::Follow(const std::string& deployment) {
  const Split split = deployments_.SplitOf(deployment);
  bool has_changed = false;
  for (const auto& [id, route] : by_id_) {
    if (!route->Follows(deployment) || route->split == split) continue;
    const std::array<ShapeId, 2> former = route->shapes;
    Resolve(*route, split);
    for (const ShapeId shape : former) shapes_.Release(shape);
    has_changed = true;
  }
  return has_changed;
}

void Routes::Resolve(Route& route, Split split) {
  const auto acquire = [&](Side side) {
    Shape shape = route.request->shape;
    shape.target.version = split.versions[side];
    for (const auto& [member, count] : route.request->members)
      shape.members.push_back({.shape = by_id_.at(member)->shapes[side], .count = count});
    return shapes_.Acquire(shape);
  };
  route.shapes.fill(acquire(kFirstSide));
  if (split.is_forked) {
    route.shapes[kRampSide] = acquire(kRampSide);
  } else {
    shapes_.Acquire(route.shapes[kRampSide]);
  }
  route.split = std::move(split);
  route.unserved_since.fill(now_.mono);
  route.sorted = {};
  ++route.revision;
}

Tally<ShapeId> Routes::Backlog() const {
  Tally<ShapeId> backlog;
  for (const auto& [id, route] : by_id_) {
    const std::int64_t unsorted =
        route->ready - route->sorted[kFirstSide] - route->sorted[kRampSide];
    const std::int64_t gang = shapes_[route->shapes[kFirstSide]].tasks();
    const std::int64_t ramping =
        route->sorted[kRampSide] + (route->split.percent.Of(unsorted / gang) * gang);
    Count(backlog, route->shapes[kRampSide], ramping);
    Count(backlog, route->shapes[kFirstSide], route->ready - ramping);
  }
  return backlog;
}

}  // namespace muster::core
