// Queues that hold more than their maximum, because it was lowered or a job was moved in.
#include <algorithm>

#include "core/preemption/preemptor.h"

namespace muster::core {

void Preemptor::RecallBeyondMaxima() {
  const auto is_over = [](const Queue& leaf) {
    for (const Queue* queue = &leaf; queue != nullptr && queue->has_bounds; queue = queue->parent) {
      if (Beyond(queue->load.used.resources, queue->settings().max) != Resources()) return true;
    }
    return false;
  };
  absl::btree_set<LeafId> over;
  for (const auto& [name, leaf] : tree_.leaves()) {
    if (!leaf.prefetched.empty() && is_over(*leaf.queue)) over.insert(leaf.id);
  }
  if (over.empty()) return;
  for (const WorkerId id : roster_.prefetchers()) {
    Worker& worker = roster_[id];
    for (const AttemptId held : worker.prefetched) {
      if (over.contains(jobs_[worker.attempts.at(held).job].leaf->id)) roster_.Recall(worker, held);
    }
  }
}

void Preemptor::EnforceMax(Queue& queue) {
  const Duration delay = queue.settings().quota_preemption_delay;
  Resources running = queue.load.Running();
  running -= queue.load.claimed;
  Resources excess = Beyond(running, queue.settings().max);
  if (delay == Duration(0) || excess == Resources()) {
    queue.over_max_since.reset();
    return;
  }
  if (!queue.over_max_since) queue.over_max_since = now_.mono;
  if (now_.mono < *queue.over_max_since + delay) {
    due_ = std::min(due_, *queue.over_max_since + delay);
    return;
  }
  queue.over_max_since.reset();

  Victims candidates;
  for (const auto& [name, worker] : roster_.by_name()) {
    for (const auto& [id, attempt] : roster_[worker].attempts) {
      const Leaf* leaf = LeafIfPreemptible(id, attempt);
      if (leaf == nullptr || !IsWithin(leaf->record.path, queue.path())) continue;
      Victim& victim = candidates.emplace_back(VictimOf(roster_[worker], id, attempt));
      victim.fork = &queue;
      victim.worth = {LiftTo(queue, *leaf->queue, attempt.priority), attempt.priority};
    }
  }
  std::ranges::sort(candidates, {}, [](const Victim& victim) {
    return std::pair(victim.worth, ~Number(victim.attempt));
  });
  for (const Victim& victim : candidates) {
    Resources left = Beyond(excess, *victim.resources);
    const bool fell_with_its_gang =
        roster_[victim.worker].attempts.at(victim.attempt).status.stop != StopCause::kNone;
    if (fell_with_its_gang || left == excess || !CanSpare(victim, {}, excess)) continue;
    roster_.Stop(roster_[victim.worker], victim.attempt, StopCause::kPreempt);
    excess = std::move(left);
  }
}

}  // namespace muster::core
