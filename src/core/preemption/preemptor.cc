// Finding the queues that are short of their guarantees.
#include "core/preemption/preemptor.h"

#include <algorithm>

namespace muster::core {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRoundInterval = 200ms;
constexpr Duration kLongestPauseAfterFailure = 5s;
// It bounds the search for a better choice. A search for any choice, once begun, is finished.
constexpr std::int64_t kVisitsPerRound = 100'000;

}  // namespace

bool Preemptor::IsNeeded() const {
  const Queue& root = tree_.root();
  const bool has_waiting = !root.shapes.empty() || root.load.prefetched != Resources();
  return root.load.used.jobs > 0 &&
         (tree_.policy().quota_preemption ||
          (tree_.policy().preemption && tree_.has_guarantees() && has_waiting));
}

MonoTime Preemptor::NextRound() const {
  if (!IsNeeded()) return MonoTime::max();
  return Changes() != changes_seen_ ? next_round_ : std::max(next_round_, due_);
}

void Preemptor::Watch() {
  // A round that is not needed is one in which no queue is short.
  if (!IsNeeded()) ++round_;
  if (now_.mono < NextRound()) return;
  ++round_;
  next_round_ = now_.mono + kRoundInterval;
  visits_left_ = kVisitsPerRound;
  changes_seen_ = Changes();
  due_ = MonoTime::max();

  if (tree_.policy().quota_preemption) {
    for (auto& [path, queue] : tree_.queues()) EnforceMax(queue);
  }
  if (!tree_.policy().preemption) return;
  for (auto& [name, leaf] : tree_.leaves()) {
    if (!IsShort(leaf)) continue;
    if (std::exchange(leaf.short_in_round, round_) != round_ - 1) leaf.short_since = now_.mono;
    const Duration delay = leaf.queue->settings().preemption_delay;
    if (leaf.failed_at_change == changes_seen_) continue;
    const MonoTime due = std::max(leaf.short_since + delay, leaf.next_reclaim_at);
    if (now_.mono < due || visits_left_ <= 0) {
      due_ = std::min(due_, due);
    } else if (!Reclaim(leaf)) {
      leaf.next_reclaim_at = now_.mono + std::min(delay, kLongestPauseAfterFailure);
      leaf.failed_at_change = changes_seen_;
    }
  }
}

std::optional<Preemptor::Ask> Preemptor::AskOf(const Leaf& leaf, ShapeId shape,
                                               std::int32_t priority) const {
  // What an exclusive task would hold depends on the worker, so no guarantee can be said to cover
  // it.
  for (const Shape::Members& members : MembersOf(shapes_, shape)) {
    if (shapes_[members.shape].constraints.exclusive) return std::nullopt;
  }
  std::optional<Reach> reach = ReachOf(*leaf.queue, shapes_[shape].resources);
  if (!reach) return std::nullopt;
  return Ask{.leaf = leaf, .shape = shape, .priority = priority, .reach = *std::move(reach)};
}

// A task that is prefetched behind another queue's is waiting as much as one that is ready.
bool Preemptor::IsShort(const Leaf& leaf) const {
  const auto is_owed = [&](ShapeId shape) {
    return ReachOf(*leaf.queue, shapes_[shape].resources).has_value();
  };
  return leaf.queue->has_guarantee &&
         (std::ranges::any_of(leaf.queue->shapes,
                              [&](const auto& entry) { return is_owed(entry.first); }) ||
          std::ranges::any_of(leaf.prefetched,
                              [&](const auto& entry) { return is_owed(entry.first.second); }));
}

bool Preemptor::Reclaim(Leaf& leaf) {
  // Its own prefetched tasks come first, since they may be using up its maximum.
  if (RecallToReclaim(leaf)) return true;
  const std::size_t claims = claims_.size();
  for (const auto& [head, lane] : leaf.lanes.heads()) {
    // Where one fails, only a higher priority can succeed, and not every leaf puts those first.
    std::optional<std::int32_t> failed;
    for (const LaneEntry& entry : leaf.lanes.all().at(lane)) {
      if (entry.priority > failed && !ReclaimFor(leaf, lane, entry)) failed = entry.priority;
      if (--visits_left_ <= 0 || (failed && (leaf.queue->settings().priority_first ||
                                             failed >= leaf.lanes.priorities().rbegin()->first)))
        break;
    }
  }
  return claims_.size() > claims;
}

// Returns whether every ready task of the group now has a claim.
bool Preemptor::ReclaimFor(Leaf& leaf, const LaneKey& lane, const LaneEntry& entry) {
  const Job& job = jobs_[entry.job];
  const Group& group = job.GroupOf(entry.task);
  const std::int64_t ready = job.record.gang ? 1 : job.ReadyFor(group, lane.shape);
  while (true) {
    const auto claimed = claimed_.find({entry.job, group.tasks.first, lane.shape});
    if (claimed != claimed_.end() && claimed->second >= ready) return true;
    LaneKey charged = lane;
    charged.job_is_active |= counted_jobs_.contains(entry.job);

    if (visits_left_ <= 0 || IsPaused(*leaf.queue) || !tree_.LimitsAllow(*leaf.queue, charged))
      return false;

    const std::optional<Ask> ask = AskOf(leaf, lane.shape, entry.priority);
    const std::optional<Eviction> eviction = ask ? FindEviction(*ask) : std::nullopt;
    if (!eviction) return false;
    Stake({.leaf = &leaf,
           .job = entry.job,
           .group = group.tasks.first,
           .lane = charged,
           .seats = eviction->seats},
          eviction->victims);
  }
}

// Only a ready task can have a claim, so prefetched ones that could preempt are called back.
bool Preemptor::RecallToReclaim(Leaf& leaf) {
  const bool could_preempt = std::ranges::any_of(leaf.prefetched, [&](const auto& entry) {
    const std::optional<Ask> ask = AskOf(leaf, entry.first.second, entry.first.first);
    return ask && FindEviction(*ask);
  });
  if (!could_preempt) return false;
  leaf.no_prefetch_until = now_.mono + 3 * kRoundInterval;
  bool has_recalled = false;
  for (const WorkerId id : roster_.prefetchers()) {
    Worker& worker = roster_[id];
    for (const AttemptId held : worker.prefetched) {
      const Attempt& attempt = worker.attempts.at(held);
      if (attempt.recalled || jobs_[attempt.job].leaf != &leaf) continue;
      roster_.Recall(worker, held);
      has_recalled = true;
    }
  }
  return has_recalled;
}

}  // namespace muster::core
