#include "core/core.h"

#include <algorithm>
#include <map>

#include "core/parts.h"
#include "core/placement/matcher.h"

namespace muster::core {

Core::Core(const Config& config, Snapshot snapshot, Now now)
    : parts_(new Parts{.config = config, .now = now, .counters = snapshot.counters}) {
  std::map<JobId, std::vector<TaskIndex>> placed;
  for (const WorkerRecord& worker : snapshot.workers) {
    for (const AttemptRecord& attempt : worker.attempts)
      placed[attempt.job].push_back(attempt.task);
  }
  for (QueueRecord& queue : snapshot.queues) parts_->jobs.RestoreQueue(std::move(queue));
  for (StoredJob& job : snapshot.live_jobs) {
    const auto tasks = placed.extract(job.record.id);
    parts_->jobs.Restore(std::move(job), tasks ? tasks.mapped() : std::vector<TaskIndex>());
  }
  MUSTER_CHECK(placed.empty());
  for (WorkerRecord& worker : snapshot.workers) parts_->roster.Restore(std::move(worker));
}

Core::~Core() = default;

void Core::SetTime(Now now) { parts_->now = now; }

JobId Core::ReserveJobId() { return TakeNext(parts_->counters.next_job); }

Result<> Core::CheckRoomFor(const std::string& queue, std::int64_t tasks) {
  return parts_->jobs.CheckRoomFor(queue, tasks, /*held=*/false);
}

Result<JobId> Core::Submit(NewJob job) {
  return parts_->jobs.Submit(std::move(job), parts_->counters.next_job);
}

bool Core::AnyWorkerSuits(const Policy& policy) const {
  return parts_->roster.AnySuits({.resources = policy.resources, .handler = policy.handler});
}

std::optional<JobRecord> Core::FindJob(JobId id) const {
  const Job* job = parts_->jobs.Find(id);
  if (job == nullptr) return std::nullopt;
  JobRecord record = job->record;
  record.counts = job->Counts();
  return record;
}

void Core::Restore(StoredJob job) { parts_->jobs.Restore(std::move(job)); }

Cancellation Core::Cancel(JobId id, std::optional<TaskIndex> task) {
  Job& job = parts_->jobs[id];
  const TaskRange tasks = task ? Only(*task) : job.all();
  Cancellation result{.cancelled = parts_->jobs.Close(job, tasks, TaskState::kCancelled, {})};
  for (auto entry = job.placed.lower_bound(tasks.first);
       entry != job.placed.end() && entry->first < tasks.end; ++entry) {
    const auto [worker, attempt] = entry->second;
    parts_->roster.Stop(parts_->roster[worker], attempt, StopCause::kCancel);
    ++result.stopping;
  }
  return result;
}

Result<std::uint32_t> Core::Retry(JobId id, const RetryChoice& choice,
                                  const std::vector<Dependency>& waiting_on) {
  return parts_->jobs.Retry(parts_->jobs[id], choice, waiting_on);
}

void Core::FailDependantsOf(JobId id) { parts_->jobs.TellDependants(id, /*succeeded=*/false); }

void Core::Expire(JobRecord record) { parts_->jobs.Expire(std::move(record)); }

std::optional<JobView> Core::Inspect(JobId id, TaskRange tasks) const {
  const Job* job = parts_->jobs.Find(id);
  if (job == nullptr) return std::nullopt;
  JobView view{.record = job->record};
  view.record.counts = job->Counts();
  for (const Group& group : job->groups) {
    const TaskIndex end = std::min(tasks.end, group.pending.EndOfFirst(group.ready));
    std::ranges::copy(group.pending.Within({.first = tasks.first, .end = end}),
                      std::back_inserter(view.queued));
  }
  for (auto entry = job->placed.lower_bound(tasks.first);
       entry != job->placed.end() && entry->first < tasks.end; ++entry) {
    const auto [worker_id, attempt] = entry->second;
    const Worker& worker = parts_->roster[worker_id];
    view.attempts.push_back({.task = entry->first,
                             .id = attempt,
                             .worker = worker.profile.name,
                             .started = worker.attempts.at(attempt).status.started});
  }
  return view;
}

bool Core::IsCurrent(JobId id, TaskIndex task, AttemptId attempt) const {
  const Job* job = parts_->jobs.Find(id);
  if (job == nullptr) return false;
  const auto placed = job->placed.find(task);
  return placed != job->placed.end() && placed->second.attempt == attempt;
}

std::optional<ParkedQuery> Core::WantedParked() const { return parts_->jobs.WantedParked(); }

void Core::Unpark(const ParkedQuery& query, const std::vector<Rank>& found) {
  parts_->jobs.Unpark(query, found);
}

void Core::OnSync(SessionId session, Sync sync) { parts_->roster.OnSync(session, std::move(sync)); }

void Core::OnDisconnect(SessionId session) { parts_->roster.OnDisconnect(session); }

void Core::FailUnsent(JobId id, TaskIndex task, AttemptId attempt, std::string message) {
  if (!IsCurrent(id, task, attempt)) return;
  parts_->roster.Abort(
      parts_->roster[parts_->jobs[id].placed.at(task).worker],
      {.attempt = attempt,
       .outcome = {.reason = Reason::kStartFailed, .message = std::move(message)}});
}

Result<WorkerView> Core::ChangeWorker(const std::string& name, const WorkerChange& change) {
  return parts_->roster.Change(name, change);
}

std::vector<WorkerView> Core::Workers(const std::string& name) const {
  return parts_->roster.Views(name);
}

void Core::Step() {
  Parts& parts = *parts_;
  parts.roster.FireTimers();
  // Nothing is placed while a start deadline that has passed might not have been noticed.
  parts.work_left = !parts.jobs.FireTimers(parts.config.timers_per_step) ||
                    !Matcher(parts.shapes, parts.jobs, parts.roster, parts.counters.next_attempt,
                             parts.config.grants_per_step)
                         .Run();
}

std::optional<Duration> Core::TimeToNextStep() const {
  const Parts& parts = *parts_;
  if (parts.work_left || WantedParked()) return Duration(0);
  std::optional<Duration> wait;
  const auto consider = [&]<typename Time>(Time at, Time now) {
    if (at != Time::max()) wait = std::min(wait.value_or(Duration::max()), at - std::min(at, now));
  };
  consider(parts.roster.NextLeaseCheck(), parts.now.mono);
  consider(std::min(parts.jobs.NextTimer(), parts.roster.NextTimer()), parts.now.wall);
  return wait;
}

std::uint64_t Core::batch() const { return parts_->jobs.batch(); }

Changes Core::TakeChanges() {
  Changes changes{.counters = parts_->counters};
  parts_->jobs.Flush(changes);
  parts_->roster.Flush(changes);
  return changes;
}

void Core::Committed(std::uint64_t batch) { parts_->jobs.Committed(batch); }

}  // namespace muster::core
