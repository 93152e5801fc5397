#include "core/queues/queue.h"

#include <algorithm>
#include <limits>

namespace muster::core {

const Limit* Allowances::LimitOf(std::string_view name, std::string_view fallback) const {
  auto entry = limits.find(name);
  if (entry == limits.end()) entry = limits.find(fallback);
  return entry == limits.end() ? nullptr : entry->second;
}

std::string_view ChargedGroup(const Queue& leaf, const Owner& owner) {
  if (owner.groups.empty()) return {};
  for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
    for (const Limit& limit : queue->config.limits) {
      const auto named = std::ranges::find_first_of(limit.groups, owner.groups);
      if (named != limit.groups.end()) return *named;
    }
    if (queue->groups.limits.contains(kAnyone)) return kAnyone;
  }
  return {};
}

bool IsPaused(const Queue& queue) {
  return queue.paused || (queue.parent != nullptr && queue.has_rate && IsPaused(*queue.parent));
}

const Queue& ForkOf(const Queue& one, const Queue& other) {
  const Queue* deeper = &one;
  for (const Queue* higher = &other; deeper != higher;) {
    if (deeper->depth < higher->depth) std::swap(deeper, higher);
    deeper = deeper->parent;
  }
  return *deeper;
}

const Queue& BranchOf(const Queue& fork, const Queue& queue) {
  const Queue* branch = &queue;
  while (branch->parent != &fork) branch = branch->parent;
  return *branch;
}

std::int32_t Lift(const Queue& queue, std::int32_t priority) {
  using Limits = std::numeric_limits<std::int32_t>;
  const QueueSettings& settings = queue.settings();
  const std::int64_t inside = settings.priority_fence ? 0 : priority;
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(inside + settings.priority_offset, Limits::min(), Limits::max()));
}

std::int32_t LiftTo(const Queue& ancestor, const Queue& queue, std::int32_t priority) {
  for (const Queue* step = &queue; step != &ancestor; step = step->parent)
    priority = Lift(*step, priority);
  return priority;
}

std::optional<std::int64_t> ShareOfGuarantee(const Queue& queue, const Resources& ask) {
  std::optional<std::int64_t> share;
  for (const auto& [type, amount] : queue.guaranteed) {
    if (AmountOf(ask, type) == 0) continue;
    const std::int64_t used = AmountOf(queue.load.used.resources, type);
    if (used >= amount) return std::nullopt;
    share = std::max(share.value_or(0), ShareOf(used, amount));
  }
  return share;
}

bool Outranks(const Queue& queue, std::int32_t priority, const Resources& ask, const Queue& other,
              std::int32_t others_priority) {
  const Queue& fork = ForkOf(queue, other);
  const std::int32_t ours = LiftTo(fork, queue, priority);
  const std::int32_t theirs = LiftTo(fork, other, others_priority);
  if (fork.settings().priority_first && ours != theirs) return ours > theirs;
  return &queue != &other && ShareOfGuarantee(BranchOf(fork, queue), ask) &&
         !ShareOfGuarantee(BranchOf(fork, other), ask);
}

}  // namespace muster::core
