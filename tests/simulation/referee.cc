#include "simulation/referee.h"

#include <algorithm>

#include "core/audit/audit.h"
#include "store/loading.h"

namespace muster::simulation {

using core::Phase;
using core::Reason;
using core::TaskEvent;
using enum Invariant;

void Require(bool holds, Invariant invariant, std::string_view what) {
  if (!holds) throw Violation(invariant, std::string(what));
}

std::string Referee::InputFor(const std::string& key, TaskIndex task) {
  return fmt::format("{}/{}", key, task);
}

void Referee::OnLoaded(store::Store& store, MonoTime now) {
  loaded_at_ = now;
  promise_.reset();
  fetched_.clear();
  // Watchers are told to start again from the store.
  for (const auto& [id, job] : jobs_) published_[id] = job.record.events;
  CheckAcknowledgedExist(store);
}

void Referee::CheckAcknowledgedExist(store::Store& store) const {
  for (const JobId id : acknowledged_) {
    const bool is_kept = jobs_.at(id).record.phase != Phase::kExpired;
    Require(store.FindJob(id).value().has_value() == is_kept, kAcknowledgedWorkExists,
            "an acknowledged job is missing, or an expired one is back");
  }
}

void Referee::OnSealed(const core::Core& core, const store::Writes& writes, MonoTime now) {
  const Result<> recount = core::Audit::Recount(core);
  Require(recount.has_value(), kSumsEqualARecount, recount ? "" : recount.error().message);
  if (core.TimeToNextStep() != Duration(0)) {
    const std::optional<std::string> fit = core::Audit::FindUnusedFit(core);
    Require(!fit, kNoRoomIsWasted, fit.value_or(""));
  }
  std::size_t grants = 0;
  for (const core::Orders& orders : writes.changes.orders) {
    for (const core::Assignment& assignment : orders.assignments)
      grants += assignment.gang ? 0 : assignment.grants.size();
    if (!orders.recall.empty()) Mark("recall");
    if (!orders.abandon.empty()) Mark("abandon");
  }
  Require(grants <= config_.grants_per_step, kStepsAndQueuesAreBounded,
          "too many grants in a step");
  CheckLosses(writes.changes, now);
  CheckFleets(writes.changes, now);
  CheckFaults(writes.changes);
  CheckLocality(core, writes);
  CheckHeldRoom(core);
}

bool Referee::HasLease(std::uint64_t incarnation, MonoTime now) const {
  const auto renewed = renewed_at_.find(incarnation);
  const MonoTime since =
      renewed == renewed_at_.end() ? loaded_at_ : std::max(loaded_at_, renewed->second);
  return now < since + config_.lease;
}

// A task loses its worker only if the worker was silent for a lease, or its process was replaced.
void Referee::CheckLosses(const core::Changes& changes, MonoTime now) const {
  std::set<std::string> gone(changes.forgotten_workers.begin(), changes.forgotten_workers.end());
  for (const auto& [profile, status, attempts] : changes.workers) {
    const auto before = workers_.find(profile->name);
    if (before == workers_.end()) continue;
    if (status.lost_at || before->second.profile->incarnation != profile->incarnation)
      gone.insert(profile->name);
    if (!status.lost_at || before->second.status.lost_at || leaving_.contains(profile->incarnation))
      continue;
    Require(!HasLease(profile->incarnation, now), kNoLeaseEndsEarly,
            "a worker was lost within its lease");
  }
  for (const core::JobChange& change : changes.jobs) {
    for (const TaskEvent& event : change.events) {
      Require(event.outcome.reason != Reason::kWorkerLost || gone.contains(event.worker) ||
                  event.outcome.message == kFault,
              kNoLeaseEndsEarly,
              "a task was taken from a worker that is there: " + event.outcome.message);
    }
  }
}

void Referee::OnDurable(const store::Writes& writes, store::Store& store,
                        const core::Snapshot& expected) {
  const AttemptId newest = granted_.empty() ? AttemptId{} : granted_.rbegin()->first;
  NoteJobs(writes);
  NoteRollouts(writes.changes);
  NoteTree(writes.changes);
  NoteReleases(writes.changes);
  if (writes.changes.cordons) cordons_ = *writes.changes.cordons;
  for (const core::WorkerRecord& worker : writes.changes.workers) NoteGrants(worker, newest);
  for (const core::JobChange& change : writes.changes.jobs) {
    const Job& job = jobs_.at(change.record.id);
    if (change.record.gang) CheckGang(job, newest);
    for (const TaskEvent& event : change.events) CheckStranded(job, event);
  }
  CheckQueues(writes);

  const Result<core::Snapshot> loaded = store::LoadSnapshot(store);
  Require(loaded.has_value(), kReloadGivesTheSameState, loaded ? "" : loaded.error().message);
  Require(loaded->live_jobs == expected.live_jobs, kReloadGivesTheSameState, "the jobs differ");
  Require(*loaded == expected, kReloadGivesTheSameState, "the workers, tree or counters differ");
}

void Referee::NoteJobs(const store::Writes& writes) {
  for (const core::GroupRecord& group : writes.changes.groups)
    jobs_[group.job].policies[group.first] = group.policy;
  for (const auto& [record, events, consumed] : writes.changes.jobs) {
    Job& job = jobs_[record.id];
    Require(job.record.phase != Phase::kExpired, kAcknowledgedWorkExists,
            "an expired job was written");
    if (record.phase == Phase::kParked) Mark("parked");
    if (record.phase == Phase::kExpired) Mark("expired");
    if (job.record.phase == Phase::kDone && record.tasks > job.record.tasks) Mark("build reopened");
    job.record = record;
    job.tasks.resize(record.tasks);
    for (const TaskEvent& event : events) NoteEvent(job, event);
    job.has_succeeded |= std::ranges::all_of(
        job.tasks, [](const Task& task) { return task.outcome == core::TaskState::kSucceeded; });
    const bool all_ended =
        std::ranges::all_of(job.tasks, [](const Task& task) { return task.outcome.has_value(); });
    const bool lingers = record.build && record.build->closes_at;
    Require(all_ended == (lingers || record.phase >= Phase::kDone), kOneAttemptOneOutcome,
            "a job's phase belies its tasks");
  }
  for (const auto& [id, fresh] : writes.new_jobs) {
    for (const auto& [other_id, other] : jobs_) {
      Require(other.key != fresh.info.key || other.record.phase == Phase::kExpired,
              kAcknowledgedWorkExists, "one key gave two jobs");
    }
    Require(after_.contains(fresh.info.key), kAcknowledgedWorkExists, "nobody submitted this job");
    jobs_.at(id).key = fresh.info.key;
  }
}

void Referee::NoteEvent(Job& job, const TaskEvent& event) {
  const Reason reason = event.outcome.reason;
  Mark(fmt::format("reason {}", Number(reason)));
  Trace(Number(job.record.id) ^ (event.first << 8) ^ (Number(event.attempt) << 16) ^
        Number(event.state));
  Trace(event.at.time_since_epoch().count());
  for (TaskIndex index = event.first; index < event.first + event.count; ++index) {
    Task& task = job.tasks.at(index);
    if (event.kind == TaskEvent::Kind::kReopened) {
      Require(
          job.record.gang ? task.outcome.has_value() : task.outcome > core::TaskState::kSucceeded,
          kOneAttemptOneOutcome, "a task was wrongly reopened");
      task = {.run = task.run + 1, .failed_on_canary = task.failed_on_canary};
      Mark(job.record.gang ? "gang reopened" : "reopened");
      continue;
    }
    Require(!task.outcome, kOneAttemptOneOutcome, "a task that had ended changed");
    Require(event.kind == TaskEvent::Kind::kClosed || task.attempt == event.attempt,
            kOneAttemptOneOutcome, "a stale attempt ended a task");
    task.attempt.reset();
    if (core::IsFinal(event.state)) task.outcome = event.state;
    if (job.record.gang || reason != Reason::kExit || event.state == core::TaskState::kCancelled)
      continue;
    const core::Policy& policy = job.PolicyOf(index);
    const bool is_spent = ++task.failures > policy.retries || policy.once;
    Require(is_spent == task.outcome.has_value(), kGrantsRespectLimits,
            "a task got the wrong number of retries");
  }
}

void Referee::NoteReleases(const core::Changes& changes) {
  const auto release = [&](const std::string& name, const std::vector<core::AttemptRecord>& kept) {
    for (const core::AttemptRecord& old : workers_[name].attempts) {
      Task& task = jobs_.at(old.job).tasks.at(old.task);
      if (task.attempt == old.id &&
          std::ranges::count(kept, old.id, &core::AttemptRecord::id) == 0) {
        Require(!started_.contains(old.id) || !old.status.had_slot, kOneAttemptOneOutcome,
                "an attempt that ran in its slot left no record");
        task.attempt.reset();
      }
    }
  };
  for (const std::string& name : changes.forgotten_workers) {
    release(name, {});
    workers_.erase(name);
  }
  for (const core::WorkerRecord& worker : changes.workers) {
    release(worker.profile->name, worker.attempts);
    workers_[worker.profile->name] = worker;
  }
}

void Referee::NoteGrants(const core::WorkerRecord& worker, AttemptId newest_before) {
  Resources free = worker.profile->capacity;
  for (const core::AttemptRecord& attempt : worker.attempts) {
    Job& job = jobs_.at(attempt.job);
    Task& task = job.tasks.at(attempt.task);
    const bool is_new = !granted_.contains(attempt.id);
    if (is_new) {
      Require(attempt.id > newest_before, kOneAttemptOneOutcome, "an attempt's id did not rise");
      Require(!task.attempt, kOneAttemptOneOutcome, "a task has two attempts");
      Require(!task.outcome && !task.must_end, kNoForbiddenStart,
              "an ended or cancelled task was granted");
      const core::Policy& policy = job.PolicyOf(attempt.task);
      const bool is_served = policy.handler.empty()
                                 ? worker.profile->runs_commands
                                 : worker.profile->handlers.contains(policy.handler);
      Require(is_served && (worker.profile->takes_users || !policy.untrusted) &&
                  !worker.status.disabled && !worker.status.lost_at,
              kGrantsRespectLimits, "a task went to a worker that must not have it");
      Require((attempt.status.has_slot ? free : worker.profile->capacity).Covers(policy.resources),
              kGrantsRespectLimits,
              fmt::format("job {} went to {}, which has only {} for {}", Number(attempt.job),
                          worker.profile->name, Describe(free), Describe(policy.resources)));
      for (const JobId dependency : after_.at(job.key)) {
        Require(jobs_.at(dependency).has_succeeded, kGrantsRespectLimits,
                "a task ran before its dependency");
      }
      CheckQuotas(attempt.job);
      CheckSeat(worker, attempt);
      CheckVersion(worker.profile->target.version, attempt);
      granted_[attempt.id] = {.job = attempt.job, .task = attempt.task, .run = task.run};
      task.attempt = attempt.id;
      Trace(Number(attempt.id) ^ worker.profile->incarnation);
    }
    Require(task.attempt == attempt.id, kOneAttemptOneOutcome,
            "a worker holds an attempt that is over");
    task.must_end |= attempt.status.stop == core::StopCause::kCancel;
    if (attempt.status.stop == core::StopCause::kPreempt) CheckVictim(attempt);
    if (attempt.status.has_slot) free -= attempt.resources;
    if (attempt.status.had_slot && !attempt.status.has_slot) Mark("slot taken back");
  }
}

// Tasks that come back from workers or backoffs may overfill a queue, but new ones may not.
void Referee::CheckQueues(const store::Writes& writes) {
  for (const auto& [id, fresh] : writes.new_jobs) {
    std::int64_t never_granted = 0;
    for (const auto& [other_id, job] : jobs_) {
      const core::JobRecord& record = job.record;
      const bool is_untouched =
          record.events == 0 && record.counts.assigned + record.counts.running == 0;
      const bool was_granted =
          std::ranges::count(granted_, other_id, [](const auto& g) { return g.second.job; }) > 0;
      if (record.leaf == jobs_.at(id).record.leaf && is_untouched && !was_granted)
        never_granted += record.gang ? 1 : record.tasks;
    }
    Require(never_granted <= config_.max_ready + config_.max_arrivals, kStepsAndQueuesAreBounded,
            "a queue took more than its limits");
  }
}

void Referee::OnPublished(const store::Writes& writes) {
  for (const core::JobChange& change : writes.changes.jobs) {
    Require(
        std::exchange(published_[change.record.id], change.record.events) == change.first_event(),
        kWatchersMissNothing, "events were skipped or repeated");
  }
}

void Referee::OnAccepted(const std::string& key, JobId id) {
  const auto job = jobs_.find(id);
  Require(job != jobs_.end(), kNothingLeavesEarly, "a job was acknowledged before it was stored");
  Require(job->second.key == key, kAcknowledgedWorkExists, "a submission was given another's job");
  acknowledged_.insert(id);
}

std::uint64_t Referee::EventsOf(JobId id) const { return jobs_.at(id).record.events; }

void Referee::OnRead(const core::JobRecord& record, std::uint64_t events_when_asked) const {
  Require(record.events >= events_when_asked && record.events <= EventsOf(record.id),
          kNothingLeavesEarly, "a read was stale, or ahead of the store");
}

void Referee::OnSent(const v1::ServerMessage& message,
                     const std::vector<v1::WorkerMessage>& answered) const {
  const auto is_current = [&](std::uint64_t number) {
    const auto granted = granted_.find(AttemptId{number});
    return granted != granted_.end() &&
           jobs_.at(granted->second.job).tasks[granted->second.task].attempt == granted->first;
  };
  for (const v1::Assignment& assignment : message.assignments()) {
    for (const v1::Grant& grant : assignment.grants()) {
      Require(is_current(grant.attempt()), kNothingLeavesEarly,
              "a grant left before it was stored");
    }
  }
  for (const v1::WorkerMessage& sent : answered) {
    for (const v1::Report& report : sent.finished()) {
      Require(!is_current(report.attempt()), kNothingLeavesEarly,
              "a report was acknowledged but not stored");
    }
  }
}

void Referee::OnGivenBack(AttemptId id) {
  Require(!started_.contains(id), kNoForbiddenStart, "an attempt was given back after it started");
  given_back_.insert(id);
}

void Referee::OnStarted(const client::Task& task) {
  const auto [id, index, run] = granted_.at(task.attempt);
  Require(!given_back_.contains(task.attempt), kNoForbiddenStart,
          "an attempt started after it was given back");
  Require(started_.insert(task.attempt).second, kNoForbiddenStart, "an attempt started twice");
  const bool is_first = started_runs_.emplace(id, index, run).second;
  Require(is_first || !jobs_.at(id).PolicyOf(index).once, kNoForbiddenStart,
          "a task marked once started twice");
  Require(task.job == Number(id) && task.number == index + 1 &&
              task.input == InputFor(jobs_.at(id).key, index),
          kAcknowledgedWorkExists, "a task got another's input");
}

bool Referee::AllDone() const {
  return std::ranges::all_of(
      jobs_, [](const auto& job) { return job.second.record.phase >= Phase::kDone; });
}

}  // namespace muster::simulation
