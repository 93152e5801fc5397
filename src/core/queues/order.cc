// Keeps each parent's children in the order in which they deserve the next grant.
#include <algorithm>
#include <limits>
#include <ranges>

#include "core/queues/tree.h"

namespace muster::core {
namespace {

constexpr std::int64_t kUsualWeightMillis = 1000;
// A queue's share, for ordering, is in one of three bands: under its guarantee; beyond it, over its
// weight; beyond it with a weight of 0.
constexpr std::int64_t kBeyondGuarantee = kWholeShare;
constexpr std::int64_t kWeightless = std::int64_t{1} << 62;
// Starts may run this far ahead of a rate, so that a high one does not depend on prompt timers.
constexpr Duration kRateSlack = std::chrono::milliseconds(10);

void CountLane(const Leaf& leaf, const LaneKey& key, int sign) {
  if (key.part == LaneKey::Part::kForked) return;
  for (Queue* queue = leaf.queue; queue != nullptr; queue = queue->parent)
    Count(queue->shapes, key.shape, sign);
}

// The largest part that it has of any type.
std::int64_t SizeOf(const Quota& guarantee, const Quota& total) {
  std::int64_t size = 0;
  for (const auto& [type, amount] : guarantee) {
    const auto whole = total.find(type);
    if (whole != total.end())
      size = std::max({size, ShareOf(amount, whole->second), std::int64_t{1}});
  }
  return size;
}

}  // namespace

// The smallest guarantee among siblings weighs 1, as does none. Dynamic siblings count as one, so
// that their coming and going changes no other's weight.
void Tree::Weigh(Queue& parent) {
  const QueueSettings& dynamic = parent.config.child_template;
  Quota total = dynamic.guaranteed;
  for (const auto& [id, child] : parent.children) core::Add(total, child->guaranteed, +1);
  std::int64_t smallest = std::numeric_limits<std::int64_t>::max();
  const auto consider = [&](const Quota& guarantee) {
    if (const std::int64_t size = SizeOf(guarantee, total); size > 0)
      smallest = std::min(smallest, size);
  };
  consider(dynamic.guaranteed);
  for (const auto& [id, child] : parent.children) consider(child->guaranteed);

  const auto weigh = [&](const QueueSettings& settings, const Quota& guarantee) {
    const std::int64_t twice =
        Scale(SizeOf(guarantee, total), 2 * kUsualWeightMillis, smallest, 2 * kMaxWeightMillis);
    return settings.weight_millis.value_or(std::max((twice + 1) / 2, kUsualWeightMillis));
  };
  parent.dynamic_weight_millis = weigh(dynamic, dynamic.guaranteed);
  for (const auto& [id, child] : parent.children)
    child->weight_millis = weigh(child->settings(), child->guaranteed);
}

void Tree::PassGuaranteeUp(Queue& queue, int sign) {
  for (Queue* above = queue.parent; above != nullptr && above->settings().guaranteed.empty();
       above = above->parent) {
    core::Add(above->guaranteed, queue.settings().guaranteed, sign);
  }
}

void Tree::List(Leaf& leaf, const LaneKey& key, const LaneEntry& entry) {
  leaf.cursor = std::min(leaf.cursor, entry);
  MarkStale(*leaf.queue);
  if (leaf.lanes.Insert(key, entry)) CountLane(leaf, key, +1);
}

void Tree::Unlist(Leaf& leaf, const LaneKey& key, const LaneEntry& entry) {
  MarkStale(*leaf.queue);
  if (leaf.lanes.Erase(key, entry)) CountLane(leaf, key, -1);
}

Lanes::Lane Tree::TakeLane(Leaf& leaf, const LaneKey& key) {
  MarkStale(*leaf.queue);
  CountLane(leaf, key, -1);
  return leaf.lanes.Take(key);
}

void Tree::PutLane(Leaf& leaf, const LaneKey& key, Lanes::Lane lane) {
  MarkStale(*leaf.queue);
  CountLane(leaf, key, +1);
  leaf.lanes.Put(key, std::move(lane));
}

void Tree::NoteGrant(Leaf& leaf) {
  for (Queue* queue = leaf.queue; queue != nullptr; queue = queue->parent) {
    if (queue->parent != nullptr) {
      // A queue that was idle joins at the present turn, with no credit for the time away.
      std::uint64_t& present = queue->parent->childrens_turn;
      present = std::max(present, queue->turn);
      queue->turn = present + (kMaxWeightMillis / std::max<std::int64_t>(queue->weight_millis, 1));
    }
    if (const Duration interval = queue->settings().start_interval; interval > Duration(0)) {
      queue->next_start_at = std::max(queue->next_start_at, now_.mono) + interval;
      Pause(*queue);
    }
  }
  MarkStale(*leaf.queue);
}

void Tree::Pause(Queue& queue) {
  const MonoTime until = queue.next_start_at - kRateSlack;
  queue.paused = until > now_.mono;
  if (queue.paused) pauses_.Set(until, queue.path());
}

void Tree::FireTimers() {
  while (const std::optional<std::string> path = pauses_.PopDue(now_.mono)) {
    const auto found = queues_.find(*path);
    if (found == queues_.end()) continue;
    Pause(found->second);
    MarkStale(found->second);
    maybe_unused_.insert(*path);
  }
}

void Tree::MarkStale(Queue& queue) {
  ++changes_;
  if (!std::exchange(queue.stale, true)) stale_.push_back(&queue);
}

void Tree::Refresh() {
  for (Queue* stale : stale_) {
    stale->stale = false;
    for (Queue* queue = stale; queue != root_ && !all_stale_; queue = queue->parent)
      Restand(*queue);
  }
  stale_.clear();
  if (!std::exchange(all_stale_, false)) return;
  for (auto& [path, queue] : queues_ | std::views::reverse) {
    if (&queue != root_) Restand(queue);
  }
}

void Tree::Demote(Queue& queue, const Demotion& demotion) {
  queue.demotion = demotion;
  if (!std::exchange(queue.stale, true)) stale_.push_back(&queue);
}

std::optional<Standing> Tree::StandingOf(const Queue& queue) const {
  const Tally<std::int32_t>& priorities =
      queue.leaf != nullptr ? queue.leaf->lanes.priorities() : queue.priorities;
  const Resources& used = queue.load.used.resources;
  const Quota& max = queue.settings().max;
  const auto fits = [&](const auto& entry) {
    return HasRoom(max, used, shapes_[entry.first].resources);
  };
  if (priorities.empty() || queue.paused ||
      (!max.empty() && std::ranges::none_of(queue.shapes, fits)))
    return std::nullopt;

  std::optional<std::int64_t> share;
  for (const auto& [shape, lanes] : queue.shapes) {
    if (share || queue.demotion.ignores_guarantee || queue.guaranteed.empty()) break;
    share = ShareOfGuarantee(queue, shapes_[shape].resources);
  }
  const bool by_guarantee = share.has_value();
  if (!share) {
    const std::int64_t borrowed = DominantShare(used, capacity_, queue.guaranteed);
    share = queue.weight_millis == 0
                ? kWeightless + borrowed
                : kBeyondGuarantee +
                      Scale(borrowed, kMaxWeightMillis, queue.weight_millis, kWeightless / 2);
  }
  const std::int32_t priority =
      std::min(Lift(queue, priorities.rbegin()->first), queue.demotion.most_priority);
  return Standing{.precedence = Precedence::Of(priority, *share,
                                               queue.parent->settings().priority_first, queue.turn),
                  .queue = queue.id,
                  .priority = priority,
                  .by_guarantee = by_guarantee};
}

void Tree::Restand(Queue& queue) {
  const std::optional<Standing> standing = StandingOf(queue);

  const std::optional<Standing> before = std::exchange(queue.standing, standing);
  if (before == standing) return;
  Queue& parent = *queue.parent;
  if (before) parent.order.erase(*before);
  if (standing) {
    parent.order.emplace(*standing, &queue);
    parent.cursor = std::min(parent.cursor, *standing);
  }
  if (before && standing && before->priority == standing->priority) return;
  if (before) Count(parent.priorities, before->priority, -1);
  if (standing) Count(parent.priorities, standing->priority, +1);
}

}  // namespace muster::core
