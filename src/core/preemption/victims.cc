#include "core/preemption/victims.h"

#include <algorithm>
#include <tuple>

namespace muster::core {
namespace {

Resources FreedBy(const Victims& victims) {
  Resources freed;
  for (const Victim& victim : victims) freed += victim.frees;
  return freed;
}

// How much of what is lacking it would free.
std::int64_t Usefulness(const Victim& victim, const Resources& lack) {
  std::int64_t sum = 0;
  ForEachType(lack, [&](std::string_view type, std::int64_t amount) {
    const std::int64_t freed = std::min(AmountOf(victim.frees, type), amount);
    if (freed > 0) sum += 1 + ShareOf(freed, amount);
  });
  return sum;
}

std::optional<Victims> ChooseGreedily(std::vector<const Victim*> candidates, const Resources& lack,
                                      Victims chosen) {
  const std::size_t fixed = chosen.size();
  for (Resources left; (left = Beyond(lack, FreedBy(chosen))) != Resources();) {
    std::erase_if(candidates, [&](const Victim* victim) {
      return Usefulness(*victim, left) == 0 || IsAmong(*victim, chosen) ||
             !CanSpare(*victim, chosen, lack);
    });
    if (candidates.empty()) return std::nullopt;
    const auto best = std::ranges::min_element(candidates, {}, [&](const Victim* victim) {
      return std::tuple(-Usefulness(*victim, left), victim->worth, *victim->resources,
                        ~Number(victim->attempt));
    });
    chosen.push_back(**best);
    candidates.erase(best);
  }
  // Later choices can make an earlier one needless.
  for (std::size_t i = chosen.size(); i-- > fixed;) {
    Resources by_others = FreedBy(chosen);
    by_others -= chosen[i].frees;
    if (by_others.Covers(lack)) chosen.erase(chosen.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return chosen;
}

}  // namespace

bool IsAmong(const Victim& victim, const Victims& victims) {
  return std::ranges::any_of(victims, [&](const Victim& other) { return victim.EndsWith(other); });
}

std::optional<Reach> ReachOf(const Queue& leaf, const Resources& ask) {
  Reach reach{.deepest = -1};
  bool can_climb = true;
  for (const Queue* queue = &leaf; queue->parent != nullptr; queue = queue->parent) {
    const QueueSettings& settings = queue->settings();
    Resources running = queue->load.Running();
    const bool stops_here = settings.preemption == PreemptionPolicy::kFence ||
                            !HasRoom(settings.guaranteed, running, ask) ||
                            !HasRoom(settings.max, running, ask);
    if (can_climb && stops_here) {
      reach.shallowest = queue->depth;
      can_climb = false;
    }
    if (can_climb && Concerns(settings.guaranteed, ask))
      reach.deepest = std::max(reach.deepest, queue->depth - 1);
    if (reach.deepest < 0 && !can_climb) return std::nullopt;

    running += ask;
    ForEachType(Beyond(running, settings.max), [&](std::string_view type, std::int64_t over) {
      if (AmountOf(ask, type) > 0)
        SetAmount(reach.quota_lack, type, std::max(over, AmountOf(reach.quota_lack, type)));
    });
  }
  return reach.deepest < 0 ? std::nullopt : std::optional(reach);
}

// A queue keeps its guarantee in every type that is lacking, and in at least one that the victim
// uses. The victim then does not fit in that guarantee, so it can never preempt in return.
bool CanSpare(const Victim& victim, const Victims& chosen, const Resources& lack) {
  for (const Queue* queue = victim.leaf; queue != victim.fork; queue = queue->parent) {
    const Quota& guaranteed = queue->settings().guaranteed;
    if (!Concerns(guaranteed, *victim.resources)) continue;
    Resources left = queue->load.Running();
    left -= *victim.resources;
    for (const Victim& other : chosen) {
      if (IsWithin(other.leaf->path(), queue->path())) left -= *other.resources;
    }
    bool keeps_one = false;
    for (const auto& [type, amount] : guaranteed) {
      if (AmountOf(*victim.resources, type) == 0) continue;
      const bool keeps = AmountOf(left, type) >= amount;
      if (!keeps && AmountOf(lack, type) > 0) return false;
      keeps_one |= keeps;
    }
    if (!keeps_one) return false;
  }
  return true;
}

std::optional<Victims> ChooseVictims(std::span<const Victim> candidates, const Resources& lack,
                                     const Victims& chosen) {
  if (FreedBy(chosen).Covers(lack)) return chosen;
  std::vector<const Victim*> by_worth;
  for (const Victim& victim : candidates) {
    if (!IsAmong(victim, chosen)) by_worth.push_back(&victim);
  }
  std::ranges::stable_sort(by_worth, {}, &Victim::worth);
  Resources within_reach = FreedBy(chosen);
  for (auto end = by_worth.begin(); end != by_worth.end();) {
    const auto worth = (*end)->worth;
    for (; end != by_worth.end() && (*end)->worth == worth; ++end)
      within_reach += *(*end)->resources;
    if (!within_reach.Covers(lack)) continue;
    if (auto victims = ChooseGreedily({by_worth.begin(), end}, lack, chosen)) return victims;
  }
  return std::nullopt;
}

bool IsCheaper(const Victims& one, const Victims& other) {
  if (one.empty() || other.empty()) return !other.empty();
  const auto cost = [](const Victims& victims) {
    Resources lost;
    for (const Victim& victim : victims) lost += *victim.resources;
    return std::tuple(std::ranges::max(victims, {}, &Victim::worth).worth, victims.size(), lost,
                      ~Number(std::ranges::min(victims, {}, &Victim::attempt).attempt));
  };
  return cost(one) < cost(other);
}

}  // namespace muster::core
