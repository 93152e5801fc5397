// From an eviction to the grant that it was for.
#include <algorithm>

#include "core/preemption/preemptor.h"

namespace muster::core {

void Preemptor::Stake(Claim claim, const Victims& victims) {
  for (const Victim& victim : victims)
    roster_.Stop(roster_[victim.worker], victim.attempt, StopCause::kPreempt);
  AwaitRoom(claim);
  AwaitQuota(claim);

  shapes_.Acquire(claim.lane.shape);
  for (const Seat& seat : claim.seats) shapes_.Acquire(seat.shape);
  owners_.Acquire(claim.lane.owner);
  for (std::size_t i = 0; i < claim.seats.size(); ++i) tree_.NoteGrant(*claim.leaf);
  Hold(claim, +1);
  claims_.push_back(std::move(claim));
}

// What is prefetched there would take the room as it came free, so it goes back.
void Preemptor::AwaitRoom(Claim& claim) {
  for (const Seat& seat : claim.seats) {
    Worker& worker = roster_[seat.worker];
    roster_.RecallBeyond(worker, 0);
    for (const auto& [id, attempt] : worker.attempts) {
      if (!attempt.status.has_slot || attempt.status.stop != StopCause::kNone)
        claim.awaited.push_back({worker.id, id});
    }
  }
}

// Under the highest maximum that is in the way, prefetched work goes back, and what is ending is
// awaited.
void Preemptor::AwaitQuota(Claim& claim) {
  const Queue* full = nullptr;
  for (const Queue* queue = claim.leaf->queue; queue != nullptr; queue = queue->parent) {
    if (!HasRoom(queue->settings().max, queue->load.used.resources,
                 shapes_[claim.lane.shape].resources))
      full = queue;
  }
  if (full == nullptr) return;
  for (const auto& [name, worker_id] : roster_.by_name()) {
    Worker& worker = roster_[worker_id];
    visits_left_ -= std::ssize(worker.attempts);
    for (const auto& [id, attempt] : worker.attempts) {
      if (attempt.status.has_slot && attempt.status.stop == StopCause::kNone) continue;
      if (!IsWithin(jobs_[attempt.job].leaf->record.path, full->path())) continue;
      if (!attempt.status.has_slot) roster_.Recall(worker, id);
      claim.awaited.push_back({worker_id, id});
    }
  }
}

void Preemptor::Hold(const Claim& claim, int sign) {
  const Resources& resources = shapes_[claim.lane.shape].resources;
  tree_.Charge(*claim.leaf, claim.lane.owner,
               {.resources = resources, .jobs = claim.lane.job_is_active ? 0 : 1}, sign);
  Tree::Mark(*claim.leaf, &Load::claimed, resources, sign);
  Count(claimed_, {claim.job, claim.group, claim.lane.shape}, sign);
  if (!claim.lane.job_is_active) Count(counted_jobs_, claim.job, sign);
  for (const Seat& seat : claim.seats) {
    if (Worker* worker = roster_.Find(seat.worker))
      roster_.Claim(*worker, shapes_[seat.shape].resources, sign);
  }
}

void Preemptor::ServeClaims(AttemptId& next_attempt, std::size_t& budget) {
  std::erase_if(claims_, [&](Claim& claim) {
    if (budget == 0 || !Serve(claim, next_attempt, budget)) return false;
    tree_.SweepLater(*claim.leaf);
    shapes_.Release(claim.lane.shape);
    for (const Seat& seat : claim.seats) shapes_.Release(seat.shape);
    owners_.Release(claim.lane.owner);
    return true;
  });
}

bool Preemptor::Stands(const Claim& claim) const {
  const Job* job = jobs_.Find(claim.job);
  if (job == nullptr || job->leaf != claim.leaf) return false;
  const Group& group = job->GroupOf(claim.group);
  return job->ReadyFor(group, claim.lane.shape) > 0 &&
         std::ranges::all_of(claim.seats, [&](const Seat& seat) {
           const Worker* worker = roster_.Find(seat.worker);
           return worker != nullptr && worker->TakesWork() &&
                  Suits(worker->kind, shapes_[seat.shape]);
         });
}

bool Preemptor::Serve(Claim& claim, AttemptId& next_attempt, std::size_t& budget) {
  const bool stands = Stands(claim);
  const Shape& shape = shapes_[claim.lane.shape];
  const Queue& queue = *claim.leaf->queue;

  // An attempt that started before it could be recalled is not going to give its room back.
  const auto is_settled = [&](const Placed& awaited) {
    const Worker* holder = roster_.Find(awaited.worker);
    if (holder == nullptr) return true;
    const auto attempt = holder->attempts.find(awaited.attempt);
    return attempt == holder->attempts.end() ||
           (attempt->second.status.started && attempt->second.status.stop == StopCause::kNone);
  };
  while (!claim.awaited.empty() && is_settled(claim.awaited.back())) claim.awaited.pop_back();
  const auto offer_of = [&](WorkerId id) {
    const Worker& worker = roster_[id];
    const bool is_clear = !shape.is_gang() || worker.prefetched.empty();
    return Offer{.worker = &worker, .room = is_clear ? worker.FreeRoom() : Room()};
  };
  const std::optional<Seats> seats =
      stands ? Reseat(shapes_, shape.rules, claim.seats, offer_of) : std::nullopt;
  const bool fits = seats && Tree::MaxAllows(queue, shape.resources, Tree::Claims::kIgnore);
  if (stands && !fits && claim.awaited.empty()) {
    // A later claim may have been served from its room, and that one's victims then make up for it.
    AwaitRoom(claim);
    AwaitQuota(claim);
  }
  if (stands && !fits && !claim.awaited.empty()) return false;

  Hold(claim, -1);
  if (!fits) return true;
  Job& job = jobs_[claim.job];
  LaneKey lane = claim.lane;
  lane.job_is_active = counted_jobs_.contains(claim.job) || job.attempts > 0;
  if (tree_.LimitsAllow(queue, lane)) {
    roster_.Start(job, job.GroupOf(claim.group), *seats, next_attempt);
    budget -= std::min(budget, seats->size());
  }
  return true;
}

}  // namespace muster::core
