#include "server/cluster/ownership.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace muster::server {

using store::Roll;
using store::ServerId;

Vigil::Verdict Vigil::Observe(const Roll& roll, MonoTime now) {
  const Duration gap = std::min<Duration>(now - std::exchange(looked_at_, now), longest_gap_);
  const std::map<ServerId, Pulse> before = std::exchange(pulses_, {});
  Verdict verdict;
  for (const Roll::Server& server : roll.servers) {
    Pulse& pulse = pulses_[server.id] = {.beats = server.beats};
    const auto known = before.find(server.id);
    if (known == before.end()) continue;
    const bool is_silent = known->second.beats == server.beats;
    pulse.has_beaten = known->second.has_beaten || !is_silent;
    if (is_silent) pulse.silence = known->second.silence + gap;
    if (pulse.silence >= takeover_) verdict.dead.push_back(server);
    if (pulse.has_beaten && pulse.silence <= longest_gap_) verdict.lively.insert(server.id);
  }
  return verdict;
}

std::vector<Move> MovesOf(ServerId self, const Roll& roll, const std::set<ServerId>& lively) {
  std::map<ServerId, int> loads;
  for (const Roll::Server& server : roll.servers) loads[server.id] = 0;
  if (!loads.contains(self)) return {};
  std::vector<const Roll::Partition*> orphans;
  const Roll::Partition* last_own = nullptr;
  for (const Roll::Partition& partition : roll.partitions) {
    if (partition.owner == self) last_own = &partition;
    if (const auto owner = loads.find(partition.owner); owner != loads.end()) {
      ++owner->second;
    } else {
      orphans.push_back(&partition);
    }
  }
  const auto load_of = [](const auto& entry) { return entry.second; };

  std::vector<Move> moves;
  for (const Roll::Partition* orphan : orphans) {
    auto& [heir, load] = *std::ranges::min_element(loads, {}, load_of);
    ++load;
    if (heir == self)
      moves.push_back({.partition = orphan->name, .from = orphan->owner, .to = self});
  }
  if (!orphans.empty() || last_own == nullptr) return moves;

  std::erase_if(
      loads, [&](const auto& each) { return each.first != self && !lively.contains(each.first); });
  const auto& [idlest, least] = *std::ranges::min_element(loads, {}, load_of);
  const auto& [busiest, most] = *std::ranges::max_element(loads, {}, load_of);
  if (busiest != self || most - least < 2) return {};
  return {{.partition = last_own->name, .from = self, .to = idlest}};
}

}  // namespace muster::server
