// A task's side of an attempt: leaving its lane, and coming back or ending.
#include <algorithm>

#include "base/limits.h"
#include "core/jobs/job_book.h"

namespace muster::core {
namespace {

void Consume(Consumption& sum, const Resources& resources, Duration ran) {
  // Far beyond any true figure, and far enough from overflow for the sums.
  constexpr std::int64_t kMost = std::int64_t{1} << 56;
  const auto add = [&](Duration& total, std::int64_t amount, std::int64_t unit) {
    total = Duration(std::min(total.count() + Scale(ran.count(), amount, unit, kMost), kMost));
  };
  ++sum.attempts;
  add(sum.task, 1, 1);
  add(sum.cpu, resources.cpu_millis, 1000);
  add(sum.memory_gib, resources.memory_bytes, kGiB);
  add(sum.gpu, resources.gpu_millis, kWholeGpu);
}

}  // namespace

TaskIndex JobBook::Take(Job& job, Group& group, const std::string& version, Placed placed) {
  Route& route = job.RouteOf(group);
  const Side side = route.split.SideOf(version);
  route.unserved_since[side] = now_.mono;
  const Before before(group);
  const TaskIndex task = job.NextOf(group, side);
  group.pending.Erase(Only(task));
  if (Sorted* sorted = job.SortedOf(group)) sorted->sides[side].Erase(Only(task));
  --group.ready;
  Recount(job, group, before);
  job.placed.emplace_hint(job.placed.end(), task, placed);
  ++job.leaf->granted;
  Touch(job);
  return task;
}

void JobBook::NoteWait(const Job& job, TaskIndex task, WallTime started_at) {
  if (job.TriesOf(task).has_started) return;
  if (!job.record.build) {
    waits_.Add(started_at - job.record.released_at.value_or(job.record.submitted_at));
  } else if (const auto added = job.added_at.find(task); added != job.added_at.end()) {
    waits_.Add(started_at - added->second);
  }
}

void JobBook::NoteStarted(JobId id, TaskIndex task) {
  Job& job = jobs_.at(id);
  NoteWait(job, task, now_.wall);
  ++job.running;
  Touch(job);
}

// A task that was admitted once does not line up again, even if that overfills the ready queue.
void JobBook::Requeue(Job& job, TaskIndex task) {
  Group& group = job.GroupOf(task);
  const Before before(group);
  group.pending.Insert(Only(task));
  if (Sorted* sorted = job.SortedOf(group); sorted != nullptr && task < sorted->end)
    sorted->sides[job.SideOf(group, task)].Insert(Only(task));
  ++group.ready;
  Recount(job, group, before);
  Touch(job);
}

void JobBook::GiveBack(JobId id, TaskIndex task, bool cancelled) {
  Job& job = jobs_.at(id);
  job.placed.erase(task);
  // It is no newcomer, or two queues could recall each other's tasks for ever.
  const std::size_t newcomers = newcomers_.size();
  Requeue(job, task);
  newcomers_.resize(newcomers);
  if (cancelled) {
    Close(job, Only(task), TaskState::kCancelled, {});
  } else if (job.record.gang) {
    // Unless the gang is being stopped anyway, only a worker that is going gives a member back.
    const bool is_cause = job.record.gang->broken_by == Reason::kNone;
    const Reason reason = is_cause ? Reason::kDrained : Reason::kGang;
    Break(job, reason);
    Close(job, Only(task), TaskState::kFailed, {.reason = reason});
  } else if (job.too_late_to_start) {
    CloseUnstarted(job, Only(task));
  }
}

bool JobBook::NoteEvidence(const Job& job, TaskIndex task, const Ending& ending) {
  const Reason reason = ending.outcome.reason;
  if (deployments_.records().empty() || ending.cancelled || IsFree(reason) ||
      reason == Reason::kGang) {
    return false;
  }
  if (!ending.is_echo) {
    deployments_.Note(ending.worker.target,
                      {.id = ending.attempt,
                       .failed = reason != Reason::kNone,
                       .ran = ending.outcome.ran,
                       .was_routed = job.record.routing.pin || !job.record.routing.pinned,
                       .earlier = job.TriesOf(task)});
  }
  return deployments_.IsCanary(ending.worker.target);
}

void JobBook::End(JobId id, TaskIndex task, const Ending& ending) {
  Job& job = jobs_.at(id);
  job.placed.erase(task);
  if (ending.was_running) {
    --job.running;
  } else {
    NoteWait(job, task, now_.wall - ending.outcome.ran);
  }
  Consume(job.newly_consumed, ending.resources, ending.outcome.ran);

  Verdict verdict = Judge(*job.GroupOf(task).policy, job.ledger.TriesOf(task),
                          ending.outcome.reason, ending.cancelled);
  const bool on_canary = NoteEvidence(job, task, ending);
  if (job.record.gang) {
    job.record.gang->tries.failed_on_canary |= on_canary && ending.outcome.reason != Reason::kNone;
    Break(job, ending.outcome.reason);
    if (!IsFinal(verdict.state)) verdict = {.state = TaskState::kFailed};
  }
  TaskEvent event{.kind = TaskEvent::Kind::kAttemptEnded,
                  .first = task,
                  .state = verdict.state,
                  .attempt = ending.attempt,
                  .worker = ending.worker.name,
                  .outcome = std::move(ending.outcome),
                  .version = ending.worker.target.version,
                  .on_canary = on_canary};
  if (verdict.state == TaskState::kWaiting) {
    event.retry_at = now_.wall + verdict.backoff;
    job.backing_off.Insert(Only(task));
    timers_.Set(event.retry_at, {.kind = Timer::Kind::kBackoff, .job = id, .task = task});
  }
  Record(job, std::move(event));
  if (verdict.state == TaskState::kQueued) Requeue(job, task);
  FinishIfDone(job);
}

}  // namespace muster::core
