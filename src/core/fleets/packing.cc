// Which workers to give up or move, so that whole nodes come free.
#include <algorithm>
#include <limits>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "core/fleets/reconcile.h"

namespace muster::core {
namespace {

using State = Member::State;

constexpr std::int64_t kMostGathered = 64;  // At once.

// Some members that share a node.
struct Tenants {
  const NodeLoad* node = nullptr;
  Picks picks;

  [[nodiscard]] std::int64_t size() const { return std::ssize(picks); }
  [[nodiscard]] bool AreAlone() const { return size() == node->workers; }
};

// The least used node first. Of two that are equal, the same one always empties first.
std::vector<Tenants> ByNode(Members members, const Picks& picks) {
  std::vector<Tenants> nodes;
  absl::flat_hash_map<const NodeLoad*, std::size_t> places;
  for (const std::size_t pick : picks) {
    const NodeLoad* node = members[pick].node;
    const auto [place, is_new] = places.try_emplace(node, nodes.size());
    if (is_new) nodes.push_back({.node = node});
    nodes[place->second].picks.push_back(pick);
  }
  std::ranges::sort(nodes, {}, [](const Tenants& tenants) {
    return std::tie(tenants.node->workers, tenants.node->name);
  });
  return nodes;
}

// On one node they keep the order that they come in.
Picks FreeingNodes(Members members, const Picks& candidates, std::int64_t count) {
  Picks victims;
  Picks unused;
  Picks busy;
  for (const std::size_t pick : candidates) {
    const Member& member = members[pick];
    (member.node == nullptr         ? victims
     : member.state == State::kBusy ? busy
                                    : unused)
        .push_back(pick);
  }
  const auto take = [&](Tenants& tenants) {
    victims.insert(victims.end(), tenants.picks.begin(), tenants.picks.end());
    tenants.picks.clear();
  };
  std::vector<Tenants> nodes = ByNode(members, unused);
  // Agones goes by load alone, and so may thin out a node that a busy worker will keep anyway.
  for (Tenants& tenants : nodes) {
    if (tenants.AreAlone() && std::ssize(victims) + tenants.size() <= count) take(tenants);
  }
  std::ranges::for_each(nodes, take);
  if (std::ssize(victims) >= count) return victims;
  nodes = ByNode(members, busy);
  std::ranges::stable_sort(nodes, {}, &Tenants::size);
  std::ranges::for_each(nodes, take);
  return victims;
}

}  // namespace

Picks ChooseVictims(Members members, Picks candidates, std::int64_t count, Scheduling scheduling) {
  if (count <= 0) return {};
  const bool is_packed = scheduling == Scheduling::kPacked;
  std::ranges::stable_sort(candidates, {}, [&](std::size_t pick) {
    return std::pair(members[pick].state, is_packed ? WallTime() : members[pick].ordered_at);
  });
  Picks victims = is_packed ? FreeingNodes(members, candidates, count) : std::move(candidates);
  victims.resize(std::min(count, std::ssize(victims)));
  return victims;
}

std::vector<const NodeLoad*> Gather(Members members, const Goal& goal,
                                    std::optional<std::int64_t> full_at) {
  const auto is_steady = [](const Member& member) {
    return !member.is_outdated && (member.state == State::kIdle || member.state == State::kBusy);
  };
  if (goal.scheduling != Scheduling::kPacked || std::ssize(members) != goal.size ||
      !std::ranges::all_of(members, is_steady) ||
      std::ranges::none_of(members, &Member::is_settled)) {
    return {};
  }
  Picks all(members.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Tenants> nodes = ByNode(members, all);
  const auto are_strays = [&](const Tenants& tenants) {
    return tenants.AreAlone() && std::ranges::all_of(tenants.picks, [&](std::size_t pick) {
             return members[pick].is_settled;
           });
  };
  // Strays are taken from the front, and room is filled from the back.
  const auto strays = std::ranges::stable_partition(nodes, are_strays).begin() - nodes.begin();
  const std::int64_t most = full_at.value_or(std::numeric_limits<std::int64_t>::max());
  std::vector<const NodeLoad*> starts;
  std::int64_t host = std::ssize(nodes) - 1;
  std::int64_t guests = 0;
  for (std::int64_t stray = 0; stray < strays; ++stray) {
    const std::int64_t before = std::ssize(starts);
    const std::int64_t after = before + nodes[stray].size();
    // A node moves whole or not at all, so the first may be larger than the surge.
    if (after > kMostGathered || (before > 0 && after > goal.surge)) break;
    while (std::ssize(starts) < after && host > stray) {
      if (nodes[host].node->workers + guests++ < most) {
        starts.push_back(nodes[host].node);
      } else {
        --host;
        guests = 0;
      }
    }
    if (std::ssize(starts) == after) continue;
    starts.resize(before);
    break;
  }
  return starts;
}

}  // namespace muster::core
