// Finding the queues that are short of their guarantees, and victims for them.
#include "core/preemption/preemptor.h"

#include <algorithm>

namespace muster::core {
namespace {

using namespace std::chrono_literals;

constexpr Duration kRoundInterval = 200ms;
constexpr Duration kLongestPauseAfterFailure = 5s;
// These bound the search for a better choice. A search for any choice, once begun, is finished.
constexpr std::int64_t kVisitsPerRound = 100'000;
constexpr int kWorkersCompared = 64;

}  // namespace

bool Preemptor::IsNeeded() const {
  const Queue& root = tree_.root();
  const bool has_waiting = !root.shapes.empty() || root.load.prefetched != Resources();
  return root.load.used.jobs > 0 &&
         (tree_.policy().quota_preemption ||
          (tree_.policy().preemption && tree_.has_guarantees() && has_waiting));
}

void Preemptor::Watch() {
  // A round that is not needed is one in which no queue is short.
  if (!IsNeeded()) ++round_;
  if (now_.mono < NextRound()) return;
  ++round_;
  next_round_ = now_.mono + kRoundInterval;
  visits_left_ = kVisitsPerRound;

  if (tree_.policy().quota_preemption) {
    for (auto& [path, queue] : tree_.queues()) EnforceMax(queue);
  }
  if (!tree_.policy().preemption) return;
  for (auto& [name, leaf] : tree_.leaves()) {
    if (!IsShort(leaf)) continue;
    if (std::exchange(leaf.short_in_round, round_) != round_ - 1) leaf.short_since = now_.mono;
    const Duration delay = leaf.queue->settings().preemption_delay;
    if (now_.mono < std::max(leaf.short_since + delay, leaf.next_reclaim_at) || visits_left_ <= 0)
      continue;
    if (!Reclaim(leaf))
      leaf.next_reclaim_at = now_.mono + std::min(delay, kLongestPauseAfterFailure);
  }
}

std::optional<Preemptor::Ask> Preemptor::AskOf(const Leaf& leaf, ShapeId shape,
                                               std::int32_t priority) const {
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
  const std::int64_t ready = jobs_[entry.job].GroupOf(entry.group).ready;
  while (true) {
    const auto claimed = claimed_.find({entry.job, entry.group});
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
           .group = entry.group,
           .lane = charged,
           .worker = eviction->worker},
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

const Leaf* Preemptor::LeafIfPreemptible(AttemptId id, const Attempt& attempt) const {
  if (!attempt.status.has_slot || attempt.status.stop != StopCause::kNone) return nullptr;
  const Job& job = jobs_[attempt.job];
  const Leaf& leaf = *job.leaf;
  const bool is_safe = job.GroupOf(attempt.task).policy->once ||
                       id < std::max(job.record.shielded_below, leaf.record.shielded_below) ||
                       leaf.queue->settings().preemption == PreemptionPolicy::kDisabled;
  return is_safe ? nullptr : &leaf;
}

void Preemptor::AddCandidates(const Ask& ask, const Worker& worker, Victims& candidates) {
  visits_left_ -= 1 + std::ssize(worker.attempts);
  if (!worker.session) return;
  for (const auto& [id, attempt] : worker.attempts) {
    const Leaf* leaf = LeafIfPreemptible(id, attempt);
    if (leaf == nullptr) continue;
    const Queue& fork = ForkOf(*ask.leaf.queue, *leaf->queue);
    if (fork.depth < ask.reach.shallowest || fork.depth > ask.reach.deepest) continue;
    const std::int64_t lead = std::int64_t{LiftTo(fork, *leaf->queue, attempt.priority)} -
                              LiftTo(fork, *ask.leaf.queue, ask.priority);
    if (lead > 0) continue;
    candidates.push_back({.worker = worker.id,
                          .attempt = id,
                          .resources = &shapes_[attempt.shape].resources,
                          .leaf = leaf->queue,
                          .fork = &fork,
                          .worth = {lead, attempt.priority}});
  }
}

std::optional<Preemptor::Eviction> Preemptor::FindEviction(const Ask& ask) {
  const Shape& shape = shapes_[ask.shape];
  // Room must be made on one worker, but quota can be freed on any.
  Victims anywhere;
  if (ask.reach.quota_lack != Resources()) {
    for (const auto& [name, id] : roster_.by_name()) AddCandidates(ask, roster_[id], anywhere);
    if (!ChooseVictims(anywhere, ask.reach.quota_lack)) return std::nullopt;
  }

  std::optional<Eviction> best;
  int compared = 0;
  for (const auto& [name, id] : roster_.by_name()) {
    const Worker& worker = roster_[id];
    if (!worker.TakesWork() || !Suits(worker.profile, shape)) continue;
    Resources room = worker.Unclaimed();
    for (const auto& [held, attempt] : worker.attempts) {
      if (attempt.status.has_slot && attempt.status.stop != StopCause::kNone)
        room += shapes_[attempt.shape].resources;
    }
    Victims candidates;
    AddCandidates(ask, worker, candidates);
    std::optional<Victims> victims = ChooseVictims(candidates, Beyond(shape.resources, room));
    if (!victims) continue;
    visits_left_ -= std::ssize(anywhere);
    victims = ChooseVictims(anywhere, ask.reach.quota_lack, *victims);
    if (victims && (!best || IsCheaper(*victims, best->victims)))
      best = {.worker = id, .victims = *std::move(victims)};
    if (best && (best->victims.empty() || visits_left_ <= 0 || ++compared >= kWorkersCompared))
      break;
  }
  return best;
}

}  // namespace muster::core
