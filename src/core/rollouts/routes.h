#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/queues/lanes.h"
#include "core/rollouts/deployments.h"

namespace muster::core {

// What a group or a gang asks for, before routing has chosen a version.
struct Request {
  Shape shape;  // It has no members, and a version only if it is pinned.
  bool is_pinned = false;
  std::vector<std::pair<RouteId, std::uint32_t>> members;  // Of a gang, with how many of each.

  static Request Of(Shape shape, const Routing& routing);
  auto operator<=>(const Request&) const = default;
};

// Where the tasks of one request go now. Groups point to it, so that a change of routing has only
// this to change, however many of them wait.
struct Route {
  RouteId id{};
  const Request* request = nullptr;
  Split split;
  std::array<ShapeId, 2> shapes{};  // The request's, with the version of each side.
  std::uint64_t revision = 0;       // Rises with each change of the split.

  std::int64_t uses = 0;
  std::int64_t ready = 0;  // Tasks, over all queues.
  std::array<std::int64_t, 2>
      sorted{};  // Of those, if it is forked: how many are on a side so far.
  // When one was last granted, or else when the first came.
  std::array<MonoTime, 2> unserved_since;

  [[nodiscard]] bool Follows(const std::string& deployment) const {
    return !request->is_pinned && request->shape.target.deployment == deployment;
  }
  [[nodiscard]] Side SideOf(ShapeId shape) const {
    return shape == shapes[kFirstSide] ? kFirstSide : kRampSide;
  }
};

// Gives equal requests one route, and frees each with its last use.
class Routes {
 public:
  Routes(const Now& now, Shapes& shapes, const Deployments& deployments)
      : now_(now), shapes_(shapes), deployments_(deployments) {}

  // A gang's members must be acquired before it, and held for as long.
  Route& Acquire(const Request& request);
  // Null if it has been freed.
  [[nodiscard]] Route* Find(RouteId id) const;
  void Release(Route& route);
  void CountReady(Route& route, std::int64_t change) const;
  // After a change to the deployment. Returns whether any tasks now go elsewhere.
  bool Follow(const std::string& deployment);

  // Ready tasks by shape. Those that are not sorted yet are taken to divide as the ramp says.
  [[nodiscard]] Tally<ShapeId> Backlog() const;
  [[nodiscard]] bool Contains(const Request& request) const { return routes_.contains(request); }
  const Route& operator[](RouteId id) const { return *by_id_.at(id); }
  [[nodiscard]] const std::map<Request, Route>& all() const { return routes_; }

 private:
  void Resolve(Route& route, Split split);

  const Now& now_;
  Shapes& shapes_;
  const Deployments& deployments_;
  std::map<Request, Route> routes_;
  absl::btree_map<RouteId, Route*> by_id_;  // So a gang comes after its members.
  RouteId next_id_{};
};

}  // namespace muster::core
