// A worker's side of an attempt: slots, prefetch, recalls and reports.
#include "core/workers/roster.h"

namespace muster::core {
namespace {

bool IsOvercommitted(const Resources& free) {
  return free.cpu_millis < 0 || free.memory_bytes < 0 || free.gpu_millis < 0 ||
         std::ranges::any_of(free.named, [](const auto& entry) { return entry.second < 0; });
}

Reason ReasonFor(StopCause cause, Reason otherwise) {
  if (cause == StopCause::kPreempt) return Reason::kPreempted;
  return cause == StopCause::kDrain ? Reason::kDrained : otherwise;
}

}  // namespace

// As an attempt comes or goes.
void Roster::Book(Worker& worker, AttemptId id, const Attempt& attempt, int sign) {
  const Resources& resources = shapes_[attempt.shape].resources;
  Job& job = jobs_[attempt.job];
  Warm(&job, sizeof(job));
  jobs_.Charge(job, resources, sign);
  worker.cards.Add(attempt.cards, resources.gpu_millis, -sign);
  if (attempt.status.started) worker.started += sign;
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
  Reindex(worker);
}

void Roster::SetHold(Worker& worker, std::optional<Hold> hold) {
  worker.hold = hold ? std::make_unique<Hold>(*std::move(hold)) : nullptr;
  if (worker.hold) RecallBeyond(worker, 0);
  Reindex(worker);
}

// Adds an attempt to the sums that depend on its status, or takes it out of them.
void Roster::Account(Worker& worker, AttemptId id, const Attempt& attempt, int sign) {
  Touch(worker);
  MarkInTree(attempt, sign);
  if (attempt.status.has_slot) {
    const Resources& resources = shapes_[attempt.shape].resources;
    sign > 0 ? worker.free -= resources : worker.free += resources;
    return;
  }
  SetMembership(worker.prefetched, id, sign > 0);
  SetMembership(prefetchers_, worker.id, !worker.prefetched.empty());
  Count(worker.prefetched_shapes, attempt.shape, sign);
  Count(prefetched_shapes_, attempt.shape, sign);
  Count(prefetched_priorities_, attempt.priority, sign);
  if (attempt.recalled) worker.recalled += sign;
}

void Roster::SetSlot(Worker& worker, AttemptId id, Attempt& attempt, bool has_slot) {
  Account(worker, id, attempt, -1);
  attempt.status.has_slot = has_slot;
  attempt.status.had_slot |= has_slot;
  attempt.since = now_.wall;
  Account(worker, id, attempt, +1);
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

void Roster::RecallMisrouted(Worker& worker) {
  for (const AttemptId id : worker.prefetched) {
    const Attempt& attempt = worker.attempts.at(id);
    if (shapes_[jobs_[attempt.job].ShapeOf(attempt.task)].target != worker.kind.target)
      Recall(worker, id);
  }
}

void Roster::Stop(Worker& worker, AttemptId id, StopCause cause) {
  const Attempt& attempt = worker.attempts.at(id);
  if (cause <= attempt.status.stop) return;
  StopOne(worker, id, cause);
  if (!attempt.in_gang) return;
  Job& gang = jobs_[attempt.job];
  gang.record.gang->cancelled |= cause == StopCause::kCancel;
  jobs_.Break(gang, ReasonFor(cause, Reason::kDrained));
  StopAll(gang, cause == StopCause::kDrain ? StopCause::kGang : cause);
}

void Roster::StopAll(const Job& job, StopCause cause) {
  for (const auto& [task, placed] : job.placed)
    StopOne(workers_.at(placed.worker), placed.attempt, cause);
}

void Roster::StopOne(Worker& worker, AttemptId id, StopCause cause) {
  Attempt& attempt = worker.attempts.at(id);
  if (cause <= attempt.status.stop) return;
  MarkInTree(attempt, -1);
  if (std::exchange(attempt.status.stop, cause) == StopCause::kNone)
    OrdersFor(worker).stop.push_back(id);
  MarkInTree(attempt, +1);
  Touch(worker);
  if (worker.hold) Reindex(worker);
}

void Roster::Remove(Worker& worker, AttemptId id, Outcome* outcome, bool cancelled) {
  const Attempt attempt = worker.attempts.Take(id);
  Book(worker, id, attempt, -1);
  const Job* gang = attempt.in_gang ? &jobs_[attempt.job] : nullptr;
  const bool was_whole = gang != nullptr && gang->record.gang->broken_by == Reason::kNone;
  if (outcome != nullptr) {
    jobs_.End(attempt.job, attempt.task,
              {.attempt = id,
               .worker = *worker.profile,
               .outcome = *outcome,
               .resources = shapes_[attempt.shape].resources,
               .was_running = attempt.status.started,
               .cancelled = cancelled,
               .is_echo = outcome->reason == Reason::kWorkerLost &&
                          std::exchange(worker.loss_is_counted, true)});
  } else {
    jobs_.GiveBack(attempt.job, attempt.task, cancelled);
  }
  shapes_.Release(attempt.shape);
  if (was_whole && gang->record.gang->broken_by != Reason::kNone) StopAll(*gang, StopCause::kGang);
}

void Roster::OnStarted(Worker& worker, AttemptId id) {
  const auto entry = worker.attempts.find(id);
  if (entry == worker.attempts.end() || entry->second.status.started) return;
  Attempt& attempt = entry->second;
  if (!attempt.status.has_slot) SetSlot(worker, id, attempt, true);
  attempt.status.started = true;
  ++worker.started;
  Touch(worker);
  jobs_.NoteStarted(attempt.job, attempt.task);
}

void Roster::OnFinished(Worker& worker, Report& report) {
  const auto entry = worker.attempts.find(report.attempt);
  if (entry == worker.attempts.end()) return;
  const StopCause stop = entry->second.status.stop;
  // A cancel that comes too late to stop a success does not undo it.
  const bool succeeded = !report.stopped && report.outcome.reason == Reason::kNone;
  const bool cancelled = stop == StopCause::kCancel && !succeeded;
  if (report.stopped) {
    const Reason unasked = stop == StopCause::kGang ? Reason::kGang : Reason::kDrained;
    report.outcome.reason = cancelled ? Reason::kNone : ReasonFor(stop, unasked);
  } else if (report.outcome.reason == Reason::kWorkerLost) {
    SetAside(worker, report.outcome.message);
  } else if (!worker.status.disabled) {
    worker.status.faults = 0;
  }
  for (const BlobKey key : report.kept) locality_.Note(worker.id, key);
  Remove(worker, report.attempt, &report.outcome, cancelled);
}

void Roster::Abort(Worker& worker, Report report) {
  OnFinished(worker, report);
  MirrorSlots(worker);
  Reindex(worker);
}

void Roster::OnGivenBack(Worker& worker, AttemptId id) {
  const auto entry = worker.attempts.find(id);
  if (entry == worker.attempts.end()) return;
  const AttemptStatus status = entry->second.status;
  if (status.started) {
    OnLost(worker, id, "dropped it after it had started");
  } else {
    Remove(worker, id, nullptr, status.stop == StopCause::kCancel);
  }
}

// With no word from the worker, an attempt that had a slot has to count as started.
void Roster::OnLost(Worker& worker, AttemptId id, const std::string& why) {
  const AttemptStatus status = worker.attempts.at(id).status;
  Outcome outcome{.reason = ReasonFor(status.stop, Reason::kWorkerLost),
                  .message = fmt::format("worker {} {}", worker.profile->name, why)};
  Remove(worker, id, status.had_slot ? &outcome : nullptr, status.stop == StopCause::kCancel);
}

void Roster::MirrorSlots(Worker& worker) {
  // A grant can cross with the start of a prefetched attempt that took its room. It then waits on
  // the worker like any prefetched one, and can be recalled like one.
  const std::size_t prefetched = worker.prefetched.size();
  for (auto entry = worker.attempts.rbegin();
       entry != worker.attempts.rend() && IsOvercommitted(worker.free); ++entry) {
    const AttemptStatus& status = entry->second.status;
    if (status.has_slot && !status.started && !entry->second.in_gang)
      SetSlot(worker, entry->first, entry->second, false);
  }
  if (worker.prefetched.size() > prefetched) RecallMisrouted(worker);
  while (!worker.prefetched.empty()) {
    const AttemptId id = *worker.prefetched.begin();
    Attempt& attempt = worker.attempts.at(id);
    if (!worker.free.Covers(shapes_[attempt.shape].resources)) break;
    SetSlot(worker, id, attempt, true);
  }
}

}  // namespace muster::core
