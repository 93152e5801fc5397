#include "core/queues/queue.h"

#include <algorithm>
#include <limits>

namespace muster::core {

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

}  // namespace muster::core
