#include "core/fleets/reconcile.h"

#include <algorithm>

namespace muster::core {
namespace {

using State = Member::State;

std::int64_t CountIn(Members members, const Picks& picks, State state) {
  return std::ranges::count(picks, state, [&](std::size_t pick) { return members[pick].state; });
}

void Append(Picks& to, const Picks& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

Goal Goal::Of(std::int64_t size, const FleetPolicy& policy) {
  const auto& [surge, surge_is_percent] = policy.max_surge;
  const auto& [unavailable, unavailable_is_percent] = policy.max_unavailable;
  return {.size = size,
          .scheduling = policy.scheduling,
          .surge = surge_is_percent ? (size * surge + 99) / 100 : surge,
          .unavailable = unavailable_is_percent && unavailable > 0
                             ? std::max<std::int64_t>(size * unavailable / 100, 1)
                             : unavailable};
}

Reconciliation Reconcile(Members members, const Goal& goal, const Caps& caps) {
  Reconciliation plan;
  Picks current;
  Picks outdated;
  Picks revivable;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    if (member.state == State::kBroken) {
      plan.retire.push_back(i);
    } else if (member.state != State::kDraining) {
      (member.is_outdated ? outdated : current).push_back(i);
    } else if (!member.is_outdated) {
      revivable.push_back(i);
    }
  }
  const std::int64_t alive = std::ssize(members) - std::ssize(plan.retire);
  const std::int64_t starting = CountIn(members, current, State::kStarting);
  const std::int64_t lack = goal.size - std::ssize(current);
  Append(plan.retire, ChooseVictims(members, current, -lack, goal.scheduling));
  revivable.resize(std::clamp<std::int64_t>(lack, 0, std::ssize(revivable)));
  plan.revive = std::move(revivable);

  // Busy workers are available too, or an update of a busy fleet would stall.
  const std::int64_t unborn = CountIn(members, outdated, State::kStarting);
  const std::int64_t available = std::min(std::ssize(current) - starting, goal.size) +
                                 std::ssize(plan.revive) + std::ssize(outdated) - unborn;
  const std::int64_t spare = available - std::max<std::int64_t>(goal.size - goal.unavailable, 0);
  Append(plan.retire, ChooseVictims(members, outdated, unborn + std::max<std::int64_t>(spare, 0),
                                    goal.scheduling));

  const std::int64_t wanted =
      std::min({lack - std::ssize(plan.revive), goal.size + goal.surge - alive,
                caps.starting - starting - unborn});
  plan.start = std::clamp<std::int64_t>(wanted, 0, caps.starts);
  plan.is_partial = wanted > caps.starts || std::ssize(plan.retire) > caps.stops;
  plan.retire.resize(std::min(std::ssize(plan.retire), caps.stops));
  return plan;
}

}  // namespace muster::core
