#include "engine/partition.h"

#include <algorithm>

namespace muster::engine {
namespace {

// Reads of parked jobs in one step.
constexpr int kRefillsPerStep = 8;

std::unexpected<Error> DraftLost() {
  return Fail(Code::kUnavailable, "the server reloaded its state during the upload; submit again");
}

core::Applicant ApplicantOf(const Submission& submission) {
  return {.owner = submission.job.owner,
          .asked_queue = submission.job.queue,
          .tags = submission.info.tags};
}

}  // namespace

Result<std::unique_ptr<Partition>> Partition::Load(store::Store& store, const core::Config& config,
                                                   Now now) {
  // The fence comes first, so that nothing can change under the load.
  MUSTER_ASSIGN(const store::Epoch epoch, store.TakeOver());
  MUSTER_ASSIGN(core::Snapshot snapshot, store::LoadAllButJobs(store));
  store::LiveJobReader reader(store, snapshot.workers);
  MUSTER_ASSIGN(const auto last, store.ReadJournal({.newest_first = true, .limit = 1}));
  std::unique_ptr<Partition> partition(
      new Partition(store, epoch, config, std::move(snapshot), last.empty() ? 0 : last[0].id, now));
  MUSTER_TRY(partition->LoadJobs(reader));
  MUSTER_ASSIGN(const std::optional<core::TreeChange> wanted, store.ReadWantedTree());
  if (wanted) partition->ApplyTree(*wanted);
  return partition;
}

Result<> Partition::LoadJobs(store::LiveJobReader& reader) {
  std::set<JobId> dependencies;
  while (true) {
    MUSTER_ASSIGN(std::vector<core::StoredJob> jobs, reader.Next());
    if (jobs.empty()) break;
    for (const core::StoredJob& job : jobs)
      dependencies.insert(job.record.waiting_on.begin(), job.record.waiting_on.end());
    core_.AddLoaded(std::move(jobs));
  }
  core_.EndLoading();
  return FailOrphans(dependencies);
}

// A repair can lose a job that others wait on.
Result<> Partition::FailOrphans(const std::set<JobId>& dependencies) {
  for (const JobId id : dependencies) {
    const Result<core::JobRecord> record = RecordOf(id);
    if (record) continue;
    if (record.error().code != Code::kNotFound) return std::unexpected(record.error());
    core_.FailDependantsOf(id);
  }
  return {};
}

Result<std::optional<Accepted>> Partition::FindRepeat(const store::JobInfo& info) {
  return FindRepeat({.text = info.RepeatKey(), .user = info.user}, !info.key.empty());
}

Result<std::optional<Accepted>> Partition::FindRepeat(const store::UsersText& key,
                                                      bool is_users_own) {
  if (key.text.empty()) return std::nullopt;
  const auto novelty =
      is_users_own ? Accepted::Novelty::kRepeatedKey : Accepted::Novelty::kRepeatedRequest;
  if (const auto recent = recent_keys_.Find(key)) {
    return Accepted{.id = recent->first, .tasks = recent->second, .novelty = novelty};
  }
  MUSTER_ASSIGN(const std::optional<JobId> id, store_.FindByRepeatKey(key.user, key.text));
  if (!id) return std::nullopt;
  const Result<core::JobRecord> record = RecordOf(*id);
  if (record) return Accepted{.id = *id, .tasks = record->tasks, .novelty = novelty};
  if (record.error().code == Code::kNotFound) return std::nullopt;  // It has just expired.
  return std::unexpected(record.error());
}

Result<Accepted> Partition::Submit(Submission&& submission) {
  const std::optional<JobId> draft = submission.job.reserved_id;
  if (draft && !drafts_.contains(*draft)) return DraftLost();
  Result<Accepted> accepted = Admit(submission);
  if (draft && accepted && accepted->id == *draft) drafts_.erase(*draft);
  if (draft) DropDraft(*draft);
  return accepted;
}

Result<Accepted> Partition::Admit(Submission& submission) {
  store::UsersText key{.text = submission.info.RepeatKey(), .user = submission.info.user};
  MUSTER_ASSIGN(const std::optional<Accepted> repeat,
                FindRepeat(key, !submission.info.key.empty()));
  if (repeat) return *repeat;
  MUSTER_TRY(store_.CheckSpace());
  MUSTER_TRY(FindDependencies(submission));

  Accepted accepted;
  MUSTER_ASSIGN(accepted.placement, Place(submission));
  submission.job.queue = accepted.placement.queue;
  store::Writes::NewJob rows{.info = std::move(submission.info)};
  for (std::size_t i = 0; i < submission.specs.size(); ++i) {
    const core::NewGroup& group = submission.job.groups.at(i);
    rows.specs.emplace(accepted.tasks, std::move(submission.specs[i]));
    accepted.tasks += group.count;
    accepted.is_untrusted |= group.policy.untrusted;
  }
  MUSTER_ASSIGN(accepted.id, core_.Submit(std::move(submission.job)));
  accepted.misfit = core_.FindMisfit(accepted.id);

  const store::JobInfo& info = rows.info;
  if (!key.text.empty())
    recent_keys_.Put(std::move(key), {accepted.id, accepted.tasks}, core_.batch());
  if (!info.name.empty())
    recent_names_.Put({.text = info.name, .user = info.user}, accepted.id, core_.batch());
  writes_.new_jobs.emplace_hint(writes_.new_jobs.end(), accepted.id, std::move(rows));
  Store(accepted.id, std::move(submission.inputs));
  return accepted;
}

Result<TaskId> Partition::AddAction(Submission action) {
  MUSTER_ASSIGN(const std::optional<Accepted> build, FindRepeat(action.info));
  if (!build) {
    MUSTER_ASSIGN(const Accepted accepted, Admit(action));
    return TaskId{.job = accepted.id};
  }
  MUSTER_TRY(store_.CheckSpace());
  MUSTER_ASSIGN(const core::JobRecord record, RecordOf(build->id));
  MUSTER_ASSIGN(action.job.queue, core_.PlaceAction(record, ApplicantOf(action)));
  if (record.phase == core::Phase::kDone) {
    // First, since a held action asks again and again, and a long build is slow to read.
    MUSTER_TRY(core_.CheckRoomFor(action.job.queue, 1));
    MUSTER_TRY(BringIntoMemory(record.id));
  }
  MUSTER_ASSIGN(const TaskIndex task, core_.Extend(record.id, std::move(action.job)));
  // It is of use only if the task begins a group.
  writes_.later_specs.emplace(std::pair(record.id, task), std::move(action.specs.front()));
  action.inputs.front().first = task;
  Store(record.id, std::move(action.inputs));
  return TaskId{.job = record.id, .task = task};
}

Result<core::Placement> Partition::Place(const Submission& submission) const {
  return core_.Place(ApplicantOf(submission));
}

// Here rather than at the front door, so that a name can mean a job that was sent just before.
Result<> Partition::FindDependencies(Submission& submission) {
  const std::string& user = submission.info.user;
  std::set<JobId> ids;
  for (const core::Dependency& dependency : submission.job.after) ids.insert(dependency.job);
  for (const std::string& name : submission.after_names) {
    std::optional<JobId> id = recent_names_.Find({.text = name, .user = user});
    if (!id) {
      MUSTER_ASSIGN(id, store_.FindByName(user, name));
    }
    if (!id && name.contains(','))
      return Fail(Code::kNotFound, "you have no job named {}; give --after once for each", name);
    if (!id) return store::NoSuchJob(name);
    ids.insert(*id);
  }
  submission.job.after.clear();
  for (const JobId id : ids) {
    MUSTER_ASSIGN(submission.job.after.emplace_back(), StandingOf(id));
  }
  return {};
}

void Partition::Store(JobId id, std::vector<store::InputChunk> inputs) {
  for (store::InputChunk& chunk : inputs) {
    chunk.job = id;
    writes_.inputs.push_back(std::make_shared<const store::InputChunk>(std::move(chunk)));
  }
}

JobId Partition::OpenDraft() {
  const JobId id = core_.ReserveJobId();
  drafts_.insert(id);
  writes_.new_drafts.push_back(id);
  return id;
}

Result<> Partition::AddToDraft(JobId draft, const Submission& submission,
                               std::vector<store::InputChunk> inputs) {
  if (!drafts_.contains(draft)) return DraftLost();
  if (inputs.empty()) return {};
  // A job that is already too big is refused now, rather than after the rest has been stored.
  MUSTER_ASSIGN(const core::Placement placement, Place(submission));
  MUSTER_TRY(
      core_.CheckRoomFor(placement.queue, inputs.back().first + std::ssize(inputs.back().inputs)));
  MUSTER_TRY(store_.CheckSpace());
  Store(draft, std::move(inputs));
  return {};
}

void Partition::DropDraft(JobId draft) {
  if (drafts_.erase(draft) > 0) writes_.dropped_drafts.push_back(draft);
}

Result<core::JobRecord> Partition::RecordOf(JobId id) {
  std::optional<core::JobRecord> record = core_.FindJob(id);
  if (!record) {
    MUSTER_ASSIGN(std::optional<store::JobRow> row, store_.FindJob(id));
    if (row) record = std::move(row->record);
  }
  if (!record || record->phase == core::Phase::kExpired) return store::NoSuchJob(id);
  return *std::move(record);
}

Result<core::JobRecord> Partition::BringIntoMemory(JobId id) {
  if (!core_.FindJob(id)) {
    MUSTER_ASSIGN(core::StoredJob job, store::LoadJob(store_, id));
    core_.Restore(std::move(job));
  }
  return RecordOf(id);
}

Result<core::Dependency> Partition::StandingOf(JobId id) {
  using Standing = core::Dependency::Standing;
  MUSTER_ASSIGN(const core::JobRecord record, RecordOf(id));
  if (record.build) {
    return Fail(Code::kInvalid,
                "job {} is a build, which may always go on, so nothing can wait for it; submit "
                "once the build tool has ended",
                Number(id));
  }
  core::Dependency dependency{.job = id, .routing = record.routing};
  if (record.phase != core::Phase::kDone) return dependency;
  const bool succeeded = record.counts.succeeded == record.tasks;
  dependency.standing = succeeded ? Standing::kSucceeded : Standing::kFailed;
  return dependency;
}

Result<core::Cancellation> Partition::Cancel(JobId id, std::optional<TaskIndex> task) {
  MUSTER_ASSIGN(const core::JobRecord record, RecordOf(id));
  const bool could_go_on = record.build && !record.build->cancelled && !task;
  if (record.phase == core::Phase::kDone && !could_go_on) return core::Cancellation();
  MUSTER_TRY(BringIntoMemory(id));
  return core_.Cancel(id, task);
}

Result<> Partition::Offer(core::StoredJob job) {
  if (core_.FindJob(job.record.id)) return {};
  MUSTER_ASSIGN(const core::JobRecord record, RecordOf(job.record.id));
  if (record == job.record) core_.Restore(std::move(job));
  return {};
}

Result<std::uint32_t> Partition::Retry(JobId id, const core::RetryChoice& choice) {
  MUSTER_TRY(store_.CheckSpace());
  MUSTER_ASSIGN(const core::JobRecord record, BringIntoMemory(id));
  std::vector<core::Dependency> waiting_on;
  for (const JobId dependency : record.waiting_on) {
    const Result<core::Dependency> standing = StandingOf(dependency);
    if (!standing && standing.error().code == Code::kNotFound) {
      return Fail(Code::kConflict,
                  "job {} waits on job {}, which is no longer kept; submit it anew", Number(id),
                  Number(dependency));
    }
    if (!standing) return std::unexpected(standing.error());
    waiting_on.push_back(*standing);
  }
  MUSTER_ASSIGN(const std::optional<store::JobRow> row, store_.FindJob(id));
  return core_.Retry(id, choice, waiting_on, row ? row->info.tags : store::JobInfo().tags);
}

Result<std::string> Partition::Move(JobId id, const std::string& queue, const core::Owner& mover) {
  MUSTER_TRY(BringIntoMemory(id));
  std::string from = core_.FindJob(id)->queue;
  MUSTER_TRY(core_.Move(id, queue, mover));
  return from;
}

Result<core::JobView> Partition::Inspect(JobId id, core::TaskRange tasks) {
  MUSTER_ASSIGN(core::JobRecord record, RecordOf(id));
  return core_.Inspect(id, tasks).value_or(core::JobView{.record = std::move(record)});
}

Result<core::Explanation> Partition::Explain(JobId id, std::optional<TaskIndex> task) {
  MUSTER_ASSIGN(const core::JobRecord record, RecordOf(id));
  // Its history may be long, and would add nothing.
  if (record.phase == core::Phase::kDone) {
    return core::Explanation{.task = task, .sentence = "has ended"};
  }
  MUSTER_TRY(BringIntoMemory(id));
  return core_.Explain(id, task);
}

Result<> Partition::ExpireIfFinishedBefore(JobId id, WallTime time) {
  if (core_.FindJob(id)) return {};
  MUSTER_ASSIGN(std::optional<store::JobRow> row, store_.FindJob(id));
  if (row && row->record.phase == core::Phase::kDone && row->record.finished_at < time) {
    core_.Expire(std::move(row->record));
  }
  return {};
}

std::vector<core::PlanStep> Partition::ApplyTree(const core::TreeChange& change) {
  std::vector<core::PlanStep> steps = core_.ApplyTree(change);
  chronicle_.AddPlan(steps, change.user);
  return steps;
}

void Partition::Record(store::JournalEntry entry) {
  entry.at = core_.now().wall;
  chronicle_.Add(std::move(entry));
}

Result<> Partition::Unpark(const core::ParkedQuery& query) {
  MUSTER_ASSIGN(const std::vector<core::Rank> found, store_.ParkedJobs(query));
  for (const core::Rank& rank : found) {
    if (core_.FindJob(rank.job)) continue;
    MUSTER_TRY(BringIntoMemory(rank.job));
  }
  core_.Unpark(query, found);
  return {};
}

Result<store::Writes> Partition::Seal() {
  for (int refills = 0; refills < kRefillsPerStep; ++refills) {
    const std::optional<core::ParkedQuery> query = core_.WantedParked();
    if (!query) break;
    MUSTER_TRY(Unpark(*query));
  }
  core_.Step();
  writes_.changes = core_.TakeChanges();
  writes_.journal = chronicle_.Take(writes_.changes, core_.now());
  return std::exchange(writes_, {});
}

void Partition::Committed(std::uint64_t batch) {
  core_.Committed(batch);
  recent_keys_.ForgetUpTo(batch);
  recent_names_.ForgetUpTo(batch);
}

}  // namespace muster::engine
