// A worker's side of an attempt: slots, prefetch, recalls and reports.
#include "core/workers/roster.h"

namespace muster::core {
namespace {

bool IsOvercommitted(const Resources& free) {
  return free.cpu_millis < 0 || free.memory_bytes < 0 ||
         std::ranges::any_of(free.named, [](const auto& entry) { return entry.second < 0; });
}

Reason ReasonFor(StopCause cause, Reason otherwise) {
  if (cause == StopCause::kPreempt) return Reason::kPreempted;
  return cause == StopCause::kDrain ? Reason::kDrained : otherwise;
}

}  // namespace

// As an attempt comes or goes.
void Roster::Hold(Worker& worker, AttemptId id, const Attempt& attempt, int sign) {
  jobs_.Charge(jobs_[attempt.job], shapes_[attempt.shape].resources, sign);
  Account(worker, id, attempt, sign);
}

void Roster::ChargeAll(Job& job, int sign) {
  for (const auto& [task, placed] : job.placed) {
    const Attempt& attempt = workers_.at(placed.worker).attempts.at(placed.attempt);
    jobs_.Charge(job, shapes_[attempt.shape].resources, sign);
    MarkInTree(attempt, sign);
  }
}

void Roster::MarkInTree(const Attempt& attempt, int sign) {
  const bool has_slot = attempt.status.has_slot;
  if (has_slot && attempt.status.stop == StopCause::kNone) return;
  const Job& job = jobs_[attempt.job];
  if (!has_slot) Count(job.leaf->prefetched, {attempt.priority, attempt.shape}, sign);
  Tree::Mark(*job.leaf, has_slot ? &Load::stopping : &Load::prefetched,
             shapes_[attempt.shape].resources, sign);
}

void Roster::Claim(Worker& worker, const Resources& resources, int sign) {
  core::Add(worker.claimed, resources, sign);
  index_.Update(worker);
}

// Adds an attempt to the sums that depend on its status, or takes it out of them.
void Roster::Account(Worker& worker, AttemptId id, const Attempt& attempt, int sign) {
  Touch(worker);
  MarkInTree(attempt, sign);
  if (attempt.status.has_slot) {
    Count(worker.slotted_shapes, attempt.shape, sign);
    const Resources& resources = shapes_[attempt.shape].resources;
    sign > 0 ? worker.free -= resources : worker.free += resources;
    return;
  }
  SetMembership(worker.prefetched, id, sign > 0);
  SetMembership(prefetchers_, worker.id, !worker.prefetched.empty());
  Count(worker.prefetched_shapes, attempt.shape, sign);
  Count(prefetched_priorities_, attempt.priority, sign);
  if (attempt.recalled) worker.recalled += sign;
}

void Roster::SetSlot(Worker& worker, AttemptId id, Attempt& attempt, bool has_slot) {
  Account(worker, id, attempt, -1);
  attempt.status.has_slot = has_slot;
  attempt.status.had_slot |= has_slot;
  Account(worker, id, attempt, +1);
}

void Roster::Assign(Worker& worker, Job& job, Group& group, AttemptId id, bool prefetch) {
  const Grant grant = jobs_.Take(job, group, {.worker = worker.id, .attempt = id});
  const Attempt attempt{.job = job.record.id,
                        .shape = group.shape,
                        .task = grant.task,
                        .priority = job.record.priority,
                        .status = {.has_slot = !prefetch, .had_slot = !prefetch}};
  shapes_.Acquire(attempt.shape);
  worker.attempts.emplace_hint(worker.attempts.end(), id, attempt);
  Hold(worker, id, attempt, +1);
  index_.Update(worker);

  std::vector<Assignment>& assignments = OrdersFor(worker).assignments;
  if (assignments.empty() || assignments.back().policy != group.policy ||
      assignments.back().prefetched != prefetch) {
    assignments.push_back({.job = job.record.id,
                           .group = group.tasks.first,
                           .policy = group.policy,
                           .prefetched = prefetch});
  }
  assignments.back().grants.push_back(grant);
}

// The attempt stays the worker's until the worker gives it back, so a start wins the race.
void Roster::Recall(Worker& worker, AttemptId id) {
  Attempt& attempt = worker.attempts.at(id);
  if (std::exchange(attempt.recalled, true)) return;
  if (!attempt.status.has_slot) ++worker.recalled;
  OrdersFor(worker).recall.push_back(id);
}

void Roster::RecallBeyond(Worker& worker, std::size_t keep) {
  for (auto id = worker.prefetched.rbegin(); worker.prefetched.size() - worker.recalled > keep;
       ++id) {
    Recall(worker, *id);
  }
}

void Roster::Stop(Worker& worker, AttemptId id, StopCause cause) {
  Attempt& attempt = worker.attempts.at(id);
  if (cause <= attempt.status.stop) return;
  MarkInTree(attempt, -1);
  if (std::exchange(attempt.status.stop, cause) == StopCause::kNone)
    OrdersFor(worker).stop.push_back(id);
  MarkInTree(attempt, +1);
  Touch(worker);
}

std::optional<Attempt> Roster::Remove(Worker& worker, AttemptId id) {
  const auto entry = worker.attempts.find(id);
  if (entry == worker.attempts.end()) return std::nullopt;
  const Attempt attempt = entry->second;
  worker.attempts.erase(entry);
  Hold(worker, id, attempt, -1);
  shapes_.Release(attempt.shape);
  return attempt;
}

void Roster::OnStarted(Worker& worker, AttemptId id) {
  const auto entry = worker.attempts.find(id);
  if (entry == worker.attempts.end() || entry->second.status.started) return;
  Attempt& attempt = entry->second;
  attempt.status.started = true;
  SetSlot(worker, id, attempt, true);
  jobs_.NoteStarted(attempt.job);
}

void Roster::OnFinished(Worker& worker, Report report) {
  const std::optional<Attempt> attempt = Remove(worker, report.attempt);
  if (!attempt) return;
  // A cancel that comes too late to stop a success does not undo it.
  const bool succeeded = !report.stopped && report.outcome.reason == Reason::kNone;
  const bool cancelled = attempt->status.stop == StopCause::kCancel && !succeeded;
  if (report.stopped)
    report.outcome.reason =
        cancelled ? Reason::kNone : ReasonFor(attempt->status.stop, Reason::kDrained);
  jobs_.End(attempt->job, attempt->task,
            {.attempt = report.attempt,
             .worker = worker.profile.name,
             .outcome = std::move(report.outcome),
             .was_running = attempt->status.started,
             .cancelled = cancelled});
}

void Roster::Abort(Worker& worker, Report report) {
  OnFinished(worker, std::move(report));
  MirrorSlots(worker);
  index_.Update(worker);
}

void Roster::OnGivenBack(Worker& worker, AttemptId id) {
  const auto entry = worker.attempts.find(id);
  if (entry == worker.attempts.end()) return;
  const Attempt attempt = entry->second;
  if (attempt.status.started) {
    OnLost(worker, id, "dropped it after it had started");
    return;
  }
  Remove(worker, id);
  jobs_.GiveBack(attempt.job, attempt.task, attempt.status.stop == StopCause::kCancel);
}

// With no word from the worker, an attempt that had a slot has to count as started.
void Roster::OnLost(Worker& worker, AttemptId id, const std::string& why) {
  const Attempt attempt = worker.attempts.at(id);
  Remove(worker, id);
  const bool cancelled = attempt.status.stop == StopCause::kCancel;
  if (!attempt.status.had_slot) {
    jobs_.GiveBack(attempt.job, attempt.task, cancelled);
    return;
  }

  jobs_.End(attempt.job, attempt.task,
            {.attempt = id,
             .worker = worker.profile.name,
             .outcome = {.reason = ReasonFor(attempt.status.stop, Reason::kWorkerLost),
                         .message = fmt::format("worker {} {}", worker.profile.name, why)},
             .was_running = attempt.status.started,
             .cancelled = cancelled});
}

void Roster::MirrorSlots(Worker& worker) {
  // A grant can cross with the start of a prefetched attempt that took its room. It then waits on
  // the worker like any prefetched one, and can be recalled like one.
  for (auto entry = worker.attempts.rbegin();
       entry != worker.attempts.rend() && IsOvercommitted(worker.free); ++entry) {
    const AttemptStatus& status = entry->second.status;
    if (status.has_slot && !status.started) SetSlot(worker, entry->first, entry->second, false);
  }
  while (!worker.prefetched.empty()) {
    const AttemptId id = *worker.prefetched.begin();
    Attempt& attempt = worker.attempts.at(id);
    if (!worker.free.Covers(shapes_[attempt.shape].resources)) break;
    SetSlot(worker, id, attempt, true);
  }
}

}  // namespace muster::core
