#include "core/core.h"

#include <algorithm>
#include <map>

#include "core/explain/explain.h"
#include "core/parts.h"
#include "core/placement/demand.h"
#include "core/placement/matcher.h"
#include "core/queues/placement_rules.h"
#include "core/queues/plan.h"

namespace muster::core {

struct Core::Loading {
  Snapshot rest;
  std::map<JobId, std::vector<TaskIndex>> placed;  // In the jobs that are yet to come.
};

Core::Core(const Config& config, Snapshot snapshot, Now now)
    : Core(InSteps(), config, std::move(snapshot), now) {
  EndLoading();
}

Core::Core(InSteps /*tag*/, const Config& config, Snapshot snapshot, Now now)
    : parts_(std::make_unique<Parts>(config, now, snapshot.counters, std::move(snapshot.tree))),
      loading_(std::make_unique<Loading>(std::move(snapshot))) {
  Snapshot& rest = loading_->rest;
  for (const WorkerRecord& worker : rest.workers) {
    for (const AttemptRecord& attempt : worker.attempts)
      loading_->placed[attempt.job].push_back(attempt.task);
  }
  parts_->deployments.Restore(std::move(rest.deployments), std::move(rest.versions));
  for (QueueRecord& queue : rest.queues) parts_->jobs.RestoreQueue(std::move(queue));
  AddLoaded(std::move(rest.live_jobs));
}

void Core::AddLoaded(std::vector<StoredJob> live_jobs) {
  for (StoredJob& job : live_jobs) {
    const auto tasks = loading_->placed.extract(job.record.id);
    for (const GroupRecord& group : job.groups)
      parts_->roster.index().Observe(group.policy, group.count);
    parts_->jobs.Restore(std::move(job), tasks ? tasks.mapped() : std::vector<TaskIndex>());
  }
}

void Core::EndLoading() {
  const std::unique_ptr<Loading> loading = std::move(loading_);
  MUSTER_CHECK(loading->placed.empty());
  Snapshot& rest = loading->rest;
  parts_->roster.index().SetNodeSort(parts_->tree.policy().node_sort);
  parts_->roster.RestoreCordons(std::move(rest.cordons));
  for (WorkerRecord& worker : rest.workers) parts_->roster.Restore(std::move(worker));
  parts_->fleets.Restore(std::move(rest.fleets), std::move(rest.members));
}

Core::~Core() = default;

void Core::SetTime(Now now) { parts_->now = now; }

Now Core::now() const { return parts_->now; }

std::vector<PlanStep> Core::PlanTree(const TreeChange& change) const {
  return Plan(parts_->tree, change).steps;
}

std::vector<PlanStep> Core::ApplyTree(const TreeChange& change) {
  if (change.revision <= parts_->tree.revision()) return {};
  std::vector<PlanStep> steps = parts_->jobs.ApplyTree(change, parts_->counters.next_attempt);
  parts_->roster.index().SetNodeSort(parts_->tree.policy().node_sort);
  parts_->preemptor.RecallBeyondMaxima();
  return steps;
}

TreeView Core::Queues() const {
  TreeView view = parts_->tree.View();
  const auto& records = parts_->deployments.records();
  for (QueueView& queue : view.queues) {
    for (auto& [name, ramp] : queue.deployments) {
      if (const auto record = records.find(name); record != records.end())
        ramp = record->second.ramp;
    }
  }
  return view;
}

Result<Placement> Core::Place(const Applicant& applicant) const {
  return core::Place(parts_->tree, applicant);
}

Result<> Core::Move(JobId id, const std::string& queue, const Owner& mover) {
  Parts& parts = *parts_;
  Job& job = parts.jobs[id];
  if (job.leaf != nullptr && job.leaf->record.path == queue) return {};
  // Only a rule can make a queue, but with no file the one rule makes any.
  if (parts.tree.Find(queue) == nullptr) {
    const Result<Placement> placed = Place({.owner = mover, .asked_queue = queue, .tags = {}});
    if (!placed || placed->queue != queue) {
      return Fail(Code::kNotFound, "there is no queue {}; `muster queue tree` lists them", queue);
    }
  }
  MUSTER_TRY(CheckEntry(parts.tree, queue, mover));
  MUSTER_TRY(parts.jobs.CheckMove(job, queue));

  // Only the new queue's admins may overfill it, or put tasks out of preemption's reach.
  const bool is_admin = Administers(parts.tree.Record().config, queue, mover);
  const Account held{.resources = job.used, .jobs = job.attempts > 0 ? 1 : 0};
  parts.roster.ChargeAll(job, -1);
  const Queue& target = parts.tree.Nearest(queue);
  const bool is_allowed =
      is_admin || held.jobs == 0 ||
      (Tree::MaxAllows(target, held.resources) &&
       Tree::LimitsAllow(target, job.record.owner, held.resources, /*adds_job=*/true));
  if (is_allowed) parts.jobs.Move(job, queue);
  parts.roster.ChargeAll(job, +1);
  if (!is_allowed) {
    return Fail(Code::kConflict,
                "job {} holds {}, which would take {} past a maximum or a limit; wait, or ask one "
                "of its admins",
                Number(id), Describe(held.resources), queue);
  }
  if (is_admin) job.record.shielded_below = parts.counters.next_attempt;
  parts.preemptor.RecallBeyondMaxima();
  return {};
}

JobId Core::ReserveJobId() { return TakeNext(parts_->counters.next_job); }

Result<> Core::CheckRoomFor(const std::string& queue, std::int64_t tasks) {
  return parts_->jobs.CheckRoomFor(queue, tasks, /*held=*/false);
}

Result<JobId> Core::Submit(NewJob job) {
  MUSTER_ASSIGN(const JobId id, parts_->jobs.Submit(std::move(job), parts_->counters.next_job));
  for (const Group& group : parts_->jobs[id].groups)
    parts_->roster.index().Observe(*group.policy, group.tasks.size());
  return id;
}

Result<std::string> Core::PlaceAction(const JobRecord& build, const Applicant& applicant) const {
  const Result<> entry = CheckEntry(parts_->tree, build.queue, applicant.owner);
  if (build.phase == Phase::kDone) {
    if (entry && parts_->tree.Find(build.queue) != nullptr) return build.queue;
    MUSTER_ASSIGN(Placement placed, Place(applicant));
    return std::move(placed.queue);
  }
  // A queue that is draining lets its builds finish, but one that has shut the user out does not.
  const bool was_put_there =
      build.shielded_below != AttemptId{} || IsWithin(build.queue, kPreservedQueue);
  if (!entry && entry.error().code == Code::kPermissionDenied && !was_put_there)
    return std::unexpected(entry.error());
  return build.queue;
}

Result<TaskIndex> Core::Extend(JobId id, NewJob action) {
  Job& job = parts_->jobs[id];
  MUSTER_ASSIGN(const TaskIndex task, parts_->jobs.Extend(job, std::move(action)));
  parts_->roster.index().Observe(*job.groups.back().policy, 1);
  return task;
}

std::vector<OpenBuild> Core::OpenBuilds() const {
  std::vector<OpenBuild> builds;
  for (const JobId id : parts_->jobs.open_builds()) {
    const Job& job = parts_->jobs[id];
    builds.push_back({.job = id, .unfinished = job.ledger.open.Within(job.all())});
  }
  return builds;
}

std::optional<JobRecord> Core::FindJob(JobId id) const {
  const Job* job = parts_->jobs.Find(id);
  if (job == nullptr) return std::nullopt;
  return job->CurrentRecord();
}

void Core::Restore(StoredJob job) { parts_->jobs.Restore(std::move(job)); }

Cancellation Core::Cancel(JobId id, std::optional<TaskIndex> task) {
  Job& job = parts_->jobs[id];
  const TaskRange tasks = task && !job.record.gang ? Only(*task) : job.all();
  if (job.record.build && !task) parts_->jobs.CancelBuild(job);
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
                                  const std::vector<Dependency>& waiting_on,
                                  const std::map<std::string, std::string>& tags) {
  Job& job = parts_->jobs[id];
  const Owner& owner = job.record.owner;
  std::string queue = job.record.queue;
  const bool is_welcome =
      parts_->tree.Find(queue) != nullptr && CheckEntry(parts_->tree, queue, owner);
  if (job.leaf == nullptr && !is_welcome && !job.record.build) {
    // The name of a preserved queue is not one that could be asked for.
    const bool can_ask = !IsWithin(queue, kPreservedQueue);
    Result<Placement> placed =
        Place({.owner = owner, .asked_queue = can_ask ? queue : std::string(), .tags = tags});
    if (!placed) {
      return Fail(
          placed.error().code,
          "job {} cannot return to {}; first give it another queue with `muster queue move`",
          Number(id), queue);
    }
    queue = std::move(placed->queue);
  }
  return parts_->jobs.Retry(job, choice, waiting_on, queue);
}

void Core::FailDependantsOf(JobId id) { parts_->jobs.TellDependants(id, /*succeeded=*/false); }

void Core::Expire(JobRecord record) { parts_->jobs.Expire(std::move(record)); }

std::optional<JobView> Core::Inspect(JobId id, TaskRange tasks) const {
  const Job* job = parts_->jobs.Find(id);
  if (job == nullptr) return std::nullopt;
  JobView view{.record = job->CurrentRecord()};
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
                             .worker = worker.profile->name,
                             .started = worker.attempts.at(attempt).status.started,
                             .version = worker.profile->target.version,
                             .since = worker.attempts.at(attempt).since});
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

void Core::OnSync(SessionId session, Sync sync) {
  Roster& roster = parts_->roster;
  if (!sync.hello || roster.Knows(session)) {
    roster.OnSync(session, std::move(sync));
  } else if (std::optional<Result<>> ending = parts_->fleets.Screen(sync.hello->profile)) {
    roster.TurnAway(session, *std::move(ending));
  } else {
    const std::string name = sync.hello->profile.name;
    roster.OnSync(session, std::move(sync));
    if (roster.Knows(session)) parts_->fleets.OnHello(name);
  }
}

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

std::vector<WorkerView> Core::Workers(const WorkerQuery& query) const {
  return parts_->roster.Views(query);
}

Result<std::vector<WorkerView>> Core::ChangeWorkers(const Labels& labels,
                                                    const WorkerChange& change) {
  return parts_->roster.Change(labels, change);
}

PoolView Core::Overview() const {
  PoolView view = parts_->roster.Census();
  view.demand = DemandByClass(parts_->jobs, parts_->roster.index(), parts_->shapes);
  return view;
}

Totals Core::Count() const {
  return {.tasks = Tree::CountsBelow(std::as_const(parts_->tree).root()),
          .workers = parts_->roster.Census().registered};
}

Result<RolloutResult> Core::ChangeRollout(const RolloutChange& change) {
  return parts_->director.Change(change);
}

std::vector<DeploymentView> Core::Deployments(const std::string& name) const {
  return parts_->director.Views(name);
}

Result<FleetView> Core::ApplyFleet(FleetSpec spec) { return parts_->fleets.Apply(std::move(spec)); }

Result<FleetView> Core::ScaleFleet(const std::string& name, std::int64_t size) {
  return parts_->fleets.Scale(name, size);
}

Result<FleetView> Core::DeleteFleet(const std::string& name) { return parts_->fleets.Delete(name); }

std::vector<FleetView> Core::Fleets(const std::string& name, bool with_members) const {
  return parts_->fleets.Views(name, with_members);
}

Result<std::optional<Template>> Core::TemplateOf(const std::string& fleet,
                                                 const std::string& worker) const {
  return parts_->fleets.TemplateOf(fleet, worker);
}

void Core::OnProviderReport(const ProviderReport& report) { parts_->fleets.OnReport(report); }

std::optional<Explanation> Core::FindMisfit(JobId id) const {
  return core::FindMisfit(*parts_, parts_->jobs[id]);
}

Explanation Core::Explain(JobId id, std::optional<TaskIndex> task) const {
  return core::Explain(*parts_, parts_->jobs[id], task);
}

void Core::Step() {
  Parts& parts = *parts_;
  parts.roster.FireTimers();
  parts.tree.FireTimers();
  parts.director.Review();
  parts.stranded.Review();
  // Nothing is placed while a start deadline that has passed might not have been noticed.
  parts.work_left = !parts.jobs.FireTimers(parts.config.timers_per_step) || !Matcher(parts).Run();
  parts.work_left |= parts.jobs.EndStep();
  parts.work_left |= parts.fleets.Step();
  parts.director.NoteAbsences();
}

std::optional<Duration> Core::TimeToNextStep() const {
  const Parts& parts = *parts_;
  if (parts.work_left || WantedParked()) return Duration(0);
  std::optional<Duration> wait = parts.reserver.TimeToNextLook();
  if (const std::optional<Duration> review = parts.director.TimeToNextReview())
    wait = std::min(wait.value_or(*review), *review);
  const auto consider = [&]<typename Time>(Time at, Time now) {
    if (at != Time::max()) wait = std::min(wait.value_or(Duration::max()), at - std::min(at, now));
  };
  consider(
      std::min({parts.roster.NextLeaseCheck(), parts.tree.NextTimer(), parts.preemptor.NextRound(),
                parts.fleets.NextPass(), parts.stranded.NextReview()}),
      parts.now.mono);
  consider(std::min(parts.jobs.NextTimer(), parts.roster.NextTimer()), parts.now.wall);
  return wait;
}

std::uint64_t Core::batch() const { return parts_->jobs.batch(); }

Changes Core::TakeChanges() {
  Changes changes{.counters = parts_->counters};
  parts_->jobs.Flush(changes);
  parts_->roster.Flush(changes);
  parts_->deployments.Flush(changes);
  parts_->fleets.Flush(changes);
  return changes;
}

void Core::Committed(std::uint64_t batch) { parts_->jobs.Committed(batch); }

}  // namespace muster::core
