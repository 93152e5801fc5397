#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/fleets/records.h"

// What to start and what to stop, as pure functions of the workers, their nodes and a goal.
namespace muster::core {

struct NodeLoad {
  std::string name;
  std::int64_t workers = 0;  // Of every fleet and of none, with those that are starting there.
};

struct Member {
  // In the order in which they are given up.
  enum class State : std::uint8_t { kBroken, kStarting, kIdle, kBusy, kDraining };
  State state = State::kIdle;
  const NodeLoad* node = nullptr;
  WallTime ordered_at;
  bool is_outdated = false;
  bool is_settled = false;  // It has been idle for long enough to be worth moving.
};
using Members = std::span<const Member>;  // In order of name.
using Picks = std::vector<std::size_t>;   // Places in those.

struct Goal {
  std::int64_t size = 0;
  Scheduling scheduling = Scheduling::kPacked;
  // While some are outdated: how far all may exceed the size, and the usable fall short of it.
  std::int64_t surge = 0;
  std::int64_t unavailable = 0;

  static Goal Of(std::int64_t size, const FleetPolicy& policy);
};

// For one pass. They are Agones's.
struct Caps {
  std::int64_t starts = 64;
  std::int64_t stops = 64;
  std::int64_t starting = 5000;  // At any one time.
};

struct Reconciliation {
  std::int64_t start = 0;
  Picks retire;             // A busy one is to leave when its tasks end.
  Picks revive;             // Draining ones that are wanted after all.
  bool is_partial = false;  // Another pass would do more at once.
};

Reconciliation Reconcile(Members members, const Goal& goal, const Caps& caps = {});

// The `count` of the candidates that are missed least, in order. Busy ones come last.
Picks ChooseVictims(Members members, Picks candidates, std::int64_t count, Scheduling scheduling);

// The nodes on which to start replacements, one for each, for idle workers that keep a node alive
// by themselves. Once those are up, the surplus is such that ChooseVictims frees the nodes.
// `full_at` is the load at which a node has been found to have no room.
std::vector<const NodeLoad*> Gather(Members members, const Goal& goal,
                                    std::optional<std::int64_t> full_at);

}  // namespace muster::core
