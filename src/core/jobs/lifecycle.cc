// A job's life: submission, delays and dependencies, closing, finishing and retrying.
#include <algorithm>

#include "core/jobs/job_book.h"
#include "core/queues/backpressure.h"
#include "core/queues/smallest.h"

namespace muster::core {
namespace {

using Standing = Dependency::Standing;

std::vector<JobId> Unmet(const std::vector<Dependency>& dependencies) {
  std::vector<JobId> unmet;
  for (const Dependency& dependency : dependencies) {
    if (dependency.standing != Standing::kSucceeded) unmet.push_back(dependency.job);
  }
  return unmet;
}

std::optional<JobId> FirstFailed(const std::vector<Dependency>& dependencies) {
  const auto failed = std::ranges::find(dependencies, Standing::kFailed, &Dependency::standing);
  if (failed == dependencies.end()) return std::nullopt;
  return failed->job;
}

Outcome DependencyFailed(JobId dependency) {
  return {.reason = Reason::kDependency,
          .message = fmt::format("job {} did not succeed", Number(dependency))};
}

}  // namespace

Result<> JobBook::CheckRoomFor(const std::string& queue, std::int64_t tasks, bool held) {
  MUSTER_TRY(tree_.CheckOpen(queue));
  return CheckRoomIn(tree_.LeafAt(queue), tasks, held);
}

Result<> JobBook::CheckRoomIn(Leaf& leaf, std::int64_t tasks, bool held) {
  Admit(leaf);
  return CheckRoom(leaf, tasks, held, now_.mono);
}

Result<> JobBook::CheckShape(const Policy& policy, const Routing& routing) const {
  if (routes_.all().size() < kMaxShapes || routes_.Contains(Request::Of(ShapeOf(policy), routing)))
    return {};
  return Fail(Code::kExhausted,
              "waiting tasks ask for {} different sizes already; round --cpu and --mem",
              kMaxShapes);
}

Result<JobId> JobBook::Submit(NewJob&& submitted, JobId& next_id) {
  std::vector<JobId> waiting_on = Unmet(submitted.after);
  const bool is_delayed = submitted.delay > Duration(0);
  std::uint32_t tasks = 0;
  for (const auto& [count, policy] : submitted.groups) {
    tasks += count;
    MUSTER_TRY(CheckShape(policy, submitted.routing));
  }
  MUSTER_TRY(CheckRoomFor(submitted.queue, tasks, is_delayed || !waiting_on.empty()));

  const JobId id = submitted.reserved_id ? *submitted.reserved_id : TakeNext(next_id);
  Leaf& leaf = tree_.LeafAt(submitted.queue);
  Job& job = jobs_.Add(id);
  JobRecord& record = job.record;
  record.id = id;
  record.owner = std::move(submitted.owner);
  record.queue = std::move(submitted.queue);
  record.priority = submitted.priority;
  record.tasks = tasks;
  record.submitted_at = now_.wall;
  record.waiting_on = std::move(waiting_on);
  record.start_within = submitted.start_within;
  record.handicap = HandicapOf(submitted.groups, tree_.capacity());
  record.routing = std::move(submitted.routing);
  if (submitted.gang) record.gang = GangRecord{.rules = *std::move(submitted.gang)};
  if (submitted.build_target) record.build = BuildRecord();
  if (is_delayed) record.not_before = now_.wall + submitted.delay;
  record.round = RoundOf(record, leaf);
  job.ledger.open.Insert(job.all());
  job.key_hashes = std::move(submitted.key_hashes);
  job.groups.reserve(submitted.groups.size());
  for (TaskIndex first = 0; auto& [count, policy] : submitted.groups) {
    AddGroup(job, dirty_groups_.emplace_back(id, first, count, std::move(policy)));
    first += count;
  }
  LineUp(job, &leaf, job.ledger.open, !record.gang && MayGoStraightIn(job, leaf));
  Watch(job);
  NoteAction(job, 0, submitted);
  Inherit(job, submitted.after);
  ReleaseIfFree(job);
  if (const auto failed = FirstFailed(submitted.after)) {
    Close(job, job.all(), TaskState::kFailed, DependencyFailed(*failed));
  }
  return id;
}

// Registers the timers and dependencies that the record calls for.
void JobBook::Watch(const Job& job) {
  const JobRecord& record = job.record;
  if (record.not_before) timers_.Set(*record.not_before, {Timer::Kind::kDelay, record.id});
  if (record.start_deadline) {
    timers_.Set(*record.start_deadline, {Timer::Kind::kStartDeadline, record.id});
  }
  if (record.build && record.build->closes_at)
    timers_.Set(*record.build->closes_at, {Timer::Kind::kLinger, record.id});
  for (const JobId dependency : record.waiting_on) dependants_.emplace(dependency, record.id);
}

void JobBook::Unwatch(const Job& job) {
  const JobRecord& record = job.record;
  if (record.not_before) timers_.Cancel(*record.not_before, {Timer::Kind::kDelay, record.id});
  if (record.start_deadline) {
    timers_.Cancel(*record.start_deadline, {Timer::Kind::kStartDeadline, record.id});
  }
  if (record.build && record.build->closes_at)
    timers_.Cancel(*record.build->closes_at, {Timer::Kind::kLinger, record.id});
  for (const JobId dependency : record.waiting_on) dependants_.erase({dependency, record.id});
}

void JobBook::ReleaseIfFree(Job& job) {
  if (!job.held() && now_.wall != job.record.submitted_at) job.record.released_at = now_.wall;
  const bool has_started = job.record.gang && job.record.gang->tries.has_started;
  if (!job.held() && !has_started && job.record.start_within > Duration(0)) {
    job.record.start_deadline = now_.wall + job.record.start_within;
    job.released_in_step = step_;
    Watch(job);
  }
  UpdateLine(job);
  Touch(job);
}

bool JobBook::FireTimers(std::size_t budget) {
  for (; budget > 0; --budget) {
    const std::optional<Timer> timer = timers_.PopDue(now_.wall);
    if (!timer) return true;
    Job& job = jobs_.at(timer->job);
    switch (timer->kind) {
      case Timer::Kind::kDelay:
        job.record.not_before.reset();
        ReleaseIfFree(job);
        break;
      case Timer::Kind::kStartDeadline:
        job.too_late_to_start = true;
        if (job.released_in_step == step_) {
          on_last_chance_.push_back(timer->job);
        } else {
          CloseUnstarted(job, job.all());
        }
        break;
      case Timer::Kind::kBackoff:
        job.backing_off.Erase(Only(timer->task));
        Requeue(job, timer->task);
        break;
      case Timer::Kind::kLinger:
        Finish(job, *job.record.build->closes_at - config_.build_linger);
        break;
    }
  }
  return timers_.Next() > now_.wall;
}

bool JobBook::EndStep() {
  ++step_;
  for (const JobId id : on_last_chance_) CloseUnstarted(jobs_.at(id), jobs_.at(id).all());
  return !std::exchange(on_last_chance_, {}).empty();
}

void JobBook::Record(Job& job, TaskEvent&& event) {
  event.at = now_.wall;
  job.ledger.Apply(event);
  ++job.record.events;
  if (job.record.build && IsFinal(event.state)) {
    const auto forget = [&](auto& by_task) {
      by_task.erase(by_task.lower_bound(event.first),
                    by_task.lower_bound(event.first + event.count));
    };
    forget(job.footprints);
    forget(job.added_at);
  }
  // Tasks of one job tend to end in numbers, and events are dear to move.
  if (job.new_events.empty())
    job.new_events.reserve(std::min<std::size_t>(job.placed.size() + 1, 16));
  job.new_events.push_back(std::move(event));
  Touch(job);
}

std::uint32_t JobBook::Close(Job& job, TaskRange tasks, TaskState state, const Outcome& outcome) {
  const std::uint32_t was_open = job.ledger.open.size();
  std::vector<TaskRange> ranges = job.backing_off.Within(tasks);
  for (const TaskRange range : ranges) {
    job.backing_off.Erase(range);
    for (TaskIndex task = range.first; task < range.end; ++task) {
      timers_.Cancel(job.ledger.TriesOf(task).retry_at.value_or(WallTime()),
                     {.kind = Timer::Kind::kBackoff, .job = job.record.id, .task = task});
    }
  }
  for (const Group& group : job.groups) {
    std::ranges::copy(group.pending.Within(tasks), std::back_inserter(ranges));
  }
  CloseRanges(job, ranges, state, outcome);
  return was_open - job.ledger.open.size();
}

void JobBook::CloseUnstarted(Job& job, TaskRange tasks) {
  TaskSet unstarted;
  for (const Group& group : job.groups) {
    for (const TaskRange range : group.pending.Within(tasks)) unstarted.Insert(range);
  }
  for (auto entry = job.ledger.tries.lower_bound(tasks.first);
       entry != job.ledger.tries.end() && entry->first < tasks.end; ++entry) {
    if (entry->second.has_started) unstarted.Erase(Only(entry->first));
  }
  CloseRanges(job, unstarted.Within(tasks), TaskState::kFailed,
              {.reason = Reason::kNotStartedInTime});
}

// However many tasks a range has, closing it is one event.
void JobBook::CloseRanges(Job& job, const std::vector<TaskRange>& ranges, TaskState state,
                          const Outcome& outcome) {
  if (ranges.empty()) return;
  Unpark(job);
  for (const TaskRange range : ranges) {
    for (Group* group = &job.GroupOf(range.first);; ++group) {
      const Before before(*group);
      group->pending.Erase(range);
      if (Sorted* sorted = job.SortedOf(*group)) {
        for (TaskSet& side : sorted->sides) side.Erase(range);
      }
      group->ready = std::min(group->ready, group->pending.size());
      Recount(job, *group, before);
      if (group->tasks.end >= range.end) break;
    }
    Record(job, {.kind = TaskEvent::Kind::kClosed,
                 .first = range.first,
                 .count = range.size(),
                 .state = state,
                 .outcome = outcome});
  }
  FinishIfDone(job);
}

void JobBook::FinishIfDone(Job& job) {
  if (!job.ledger.open.empty() || (job.record.gang && RestartGang(job))) return;
  if (!job.record.build || !Linger(job)) Finish(job, now_.wall);
}

void JobBook::Finish(Job& job, WallTime at) {
  Unwatch(job);
  Detach(job);
  job.record.phase = Phase::kDone;
  job.record.finished_at = at;
  if (job.record.build) job.record.build->closes_at.reset();
  Touch(job);

  // A failure can run down a chain of any length, so only the outermost call works through it.
  finished_.push_back(job.record.id);
  if (finished_.size() > 1) return;
  for (; !finished_.empty(); finished_.pop_front()) {
    const Ledger& ledger = jobs_.at(finished_.front()).ledger;
    TellDependants(finished_.front(), ledger.failed.empty() && ledger.cancelled.empty());
  }
}

void JobBook::TellDependants(JobId id, bool succeeded) {
  while (true) {
    const auto entry = dependants_.lower_bound({id, JobId{}});
    if (entry == dependants_.end() || entry->first != id) return;
    Job& dependant = jobs_.at(entry->second);
    dependants_.erase(entry);
    if (succeeded) {
      std::erase(dependant.record.waiting_on, id);
      Inherit(dependant, jobs_.at(id).record.routing);
      ReleaseIfFree(dependant);
    } else {
      Close(dependant, dependant.all(), TaskState::kFailed, DependencyFailed(id));
    }
  }
}

Result<std::uint32_t> JobBook::Retry(Job& job, const RetryChoice& choice,
                                     const std::vector<Dependency>& waiting_on,
                                     const std::string& queue) {
  if (job.record.build) {
    return Fail(Code::kConflict, "job {} is a build; run the build tool again instead",
                Number(job.record.id));
  }
  TaskSet chosen;
  if (choice.failed) chosen = job.ledger.failed;
  if (choice.cancelled) {
    for (const TaskRange range : job.ledger.cancelled.Within(job.all())) chosen.Insert(range);
  }
  if (job.record.gang && job.leaf != nullptr) {
    return Fail(Code::kConflict, "job {} is a gang, which is retried whole; wait for it to finish",
                Number(job.record.id));
  }
  if (chosen.empty()) return 0;
  if (job.record.gang) chosen.Insert(job.all());
  if (const auto failed = FirstFailed(waiting_on)) {
    return Fail(Code::kConflict, "job {} waits on job {}, which did not succeed; retry that first",
                Number(job.record.id), Number(*failed));
  }
  std::vector<JobId> unmet = Unmet(waiting_on);
  Leaf& leaf = job.leaf != nullptr ? *job.leaf : tree_.LeafAt(queue);
  MUSTER_TRY(CheckRoomIn(leaf, chosen.size(), job.record.not_before || !unmet.empty()));
  if (job.leaf == nullptr) Attach(job, leaf);

  Unwatch(job);
  job.record.phase = Phase::kLive;
  job.record.finished_at = {};
  job.record.waiting_on = std::move(unmet);
  job.record.start_deadline.reset();
  job.too_late_to_start = false;
  Watch(job);
  if (Rare<GangRecord>& gang = job.record.gang)
    gang = GangRecord{.rules = gang->rules, .tries = gang->tries.ForNewRun()};
  SetListed(job, false);
  for (Group& group : job.groups) ChangePolicy(job, group, choice);
  RenewRoutes(job);
  SetListed(job, true);
  Inherit(job, waiting_on);
  Reopen(job, chosen);
  return chosen.size();
}

void JobBook::Reopen(Job& job, const TaskSet& tasks) {
  for (Group& group : job.groups) {
    const Before before(group);
    sorter_.Unsort(job, group);
    for (const TaskRange range : tasks.Within(group.tasks)) {
      group.pending.Insert(range);
      Record(job,
             {.kind = TaskEvent::Kind::kReopened, .first = range.first, .count = range.size()});
    }
    Recount(job, group, before);
  }
  ReleaseIfFree(job);
}

void JobBook::ChangePolicy(const Job& job, Group& group, const RetryChoice& choice) {
  Policy policy = *group.policy;
  policy.resources.cpu_millis = choice.cpu_millis.value_or(policy.resources.cpu_millis);
  policy.resources.memory_bytes = choice.memory_bytes.value_or(policy.resources.memory_bytes);
  policy.resources.gpu_millis = choice.gpu_millis.value_or(policy.resources.gpu_millis);
  for (const auto& [name, amount] : choice.named) policy.resources.Set(name, amount);
  policy.time_limit = choice.time_limit.value_or(policy.time_limit);
  if (policy == *group.policy) return;

  dirty_groups_.push_back({.job = job.record.id,
                           .first = group.tasks.first,
                           .count = group.tasks.size(),
                           .policy = policy});
  group.policy = std::make_shared<const Policy>(std::move(policy));
}

}  // namespace muster::core
