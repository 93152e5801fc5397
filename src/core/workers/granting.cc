// How attempts begin, and how workers are told.
#include <algorithm>

#include "core/workers/roster.h"

namespace muster::core {

void Roster::Start(Job& job, Group& group, const Seats& seats, AttemptId& next_attempt) {
  const auto assign = [&](Group& from, const Seat& seat) {
    Assign(
        workers_.at(seat.worker), job, from, TakeNext(next_attempt),
        {.shape = seat.shape, .status = {.has_slot = true, .had_slot = true}, .cards = seat.cards});
  };
  if (job.record.routing.pin) jobs_.PinOnce(job, shapes_[seats.front().shape].target.version);
  if (!job.record.gang) {
    assign(group, seats.front());
    return;
  }
  jobs_.ChoosePort(job);
  for (TaskIndex rank = 0; rank < seats.size(); ++rank) assign(job.GroupOf(rank), seats[rank]);
  const std::shared_ptr<const Rendezvous> rendezvous = RendezvousOf(job);
  for (const auto& [rank, placed] : job.placed) {
    Worker& worker = workers_.at(placed.worker);
    Announce(worker, job, placed.attempt, worker.attempts.at(placed.attempt), rendezvous);
  }
}

void Roster::Prefetch(Worker& worker, const Contender& task, AttemptId id) {
  Assign(worker, task.job, task.group, id, {.shape = task.shape});
}

void Roster::Assign(Worker& worker, Job& job, Group& group, AttemptId id, Attempt attempt) {
  worker.WarmUp();
  attempt.job = job.record.id;
  attempt.task =
      jobs_.Take(job, group, worker.profile->target.version, {.worker = worker.id, .attempt = id});
  attempt.priority = job.record.priority;
  attempt.in_gang = job.record.gang.has_value();
  attempt.since = now_.wall;
  attempt.time_limit = group.policy->time_limit;
  if (group.policy->constraints.exclusive) {
    Shape whole = shapes_[attempt.shape];
    whole.resources = worker.profile->capacity;
    attempt.shape = shapes_.Acquire(whole);
  } else {
    shapes_.Acquire(attempt.shape);
  }
  if (const Footprint* footprint = job.FootprintOf(attempt.task)) {
    for (const Input& input : *footprint) locality_.Note(worker.id, input.key);
  }
  worker.attempts.Append(id, attempt);
  worker.last_granted = id;
  Book(worker, id, attempt, +1);
  Reindex(worker);
  if (!attempt.in_gang) Announce(worker, job, id, attempt, nullptr);
}

bool Roster::QuotaAllows(const Job& job, const Seats& seats) const {
  const Queue& queue = *job.leaf->queue;
  const auto is_exclusive = [](const Group& group) { return group.policy->constraints.exclusive; };
  if (!queue.has_bounds || std::ranges::none_of(job.groups, is_exclusive)) return true;
  Resources sum;
  for (const Seat& seat : seats) sum += NeedOn(workers_.at(seat.worker).kind, shapes_[seat.shape]);
  return Tree::MaxAllows(queue, sum) &&
         Tree::LimitsAllow(queue, job.record.owner, sum, /*adds_job=*/job.attempts == 0);
}

void Roster::PreferInputs(const Contender& task, Seat& seat) const {
  const Job& job = task.job;
  if (job.footprints.empty()) return;
  const Footprint* footprint =
      job.FootprintOf(job.NextOf(task.group, task.group.route->SideOf(task.shape)));
  if (footprint == nullptr) return;
  const std::vector<Locality::Holder> holders = locality_.HoldersOf(*footprint);
  const auto own = std::ranges::find(holders, seat.worker, &Locality::Holder::worker);
  const Worker& chosen = workers_.at(seat.worker);
  for (const auto& [id, bytes] : holders) {
    if (own != holders.end() && bytes <= own->bytes) return;
    if (!index_.FitEqually(task.shape, chosen.id, id)) continue;
    // A fleet's choice of node decides which machines can be given back, which matters more.
    const Worker& holder = workers_.at(id);
    if (holder.kind.fleet != chosen.kind.fleet ||
        (chosen.is_in_fleet && (holder.node->used_cpu_millis != chosen.node->used_cpu_millis ||
                                holder.node->workers != chosen.node->workers)))
      continue;
    seat.worker = id;
    return;
  }
}

std::shared_ptr<const Rendezvous> Roster::RendezvousOf(const Job& gang) const {
  Rendezvous rendezvous{.port = gang.record.gang->port};
  for (const auto& [rank, placed] : gang.placed)
    rendezvous.peers.push_back(workers_.at(placed.worker).profile->address);
  return std::make_shared<const Rendezvous>(std::move(rendezvous));
}

void Roster::Announce(Worker& worker, const Job& job, AttemptId id, const Attempt& attempt,
                      const std::shared_ptr<const Rendezvous>& gang) {
  const Group& group = job.GroupOf(attempt.task);
  const bool prefetched = !attempt.status.has_slot;
  std::vector<Assignment>& assignments = OrdersFor(worker).assignments;
  const auto is_alike = [&](const Assignment& last) {
    return last.job == job.record.id && last.group == group.tasks.first &&
           last.policy == group.policy && last.prefetched == prefetched && last.gang == gang;
  };
  if (assignments.empty() || !is_alike(assignments.back())) {
    assignments.push_back({.job = job.record.id,
                           .group = group.tasks.first,
                           .policy = group.policy,
                           .prefetched = prefetched,
                           .gang = gang});
  }
  assignments.back().grants.push_back({.attempt = id,
                                       .task = attempt.task,
                                       .start = job.NextStartOf(attempt.task),
                                       .cards = attempt.cards});
}

// For a grant that never arrived. To take a gang member's back would stop the members that run.
bool Roster::AnnounceAgain(Worker& worker, AttemptId id, const Attempt& attempt) {
  const Job& job = jobs_[attempt.job];
  if (!attempt.in_gang || attempt.status.started || attempt.status.stop != StopCause::kNone ||
      job.placed.size() < job.record.tasks || worker.leaving) {
    return false;
  }
  Announce(worker, job, id, attempt, RendezvousOf(job));
  return true;
}

}  // namespace muster::core
