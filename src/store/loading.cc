#include "store/loading.h"

#include <algorithm>
#include <set>

namespace muster::store {
namespace {

constexpr std::size_t kJobsPerPage = 2048;

std::unexpected<Error> Contradiction(JobId job) {
  return Fail(
      Code::kDamaged,
      "the store is damaged: the rows of job {} do not agree. Restore a backup, or stop the "
      "server and keep what can be read with: muster repair",
      Number(job));
}

Result<std::vector<core::KeyHash>> HashKeys(Store& store, const core::JobRecord& job) {
  std::vector<core::KeyHash> hashes;
  hashes.reserve(job.tasks);
  for (TaskIndex task = 0; task < job.tasks;) {
    const Result<InputChunk> chunk = store.ReadInputs(job.id, task);
    if (!chunk && chunk.error().code != Code::kNotFound) return std::unexpected(chunk.error());
    if (!chunk || chunk->first != task) return Contradiction(job.id);
    for (const std::string& line : chunk->inputs) {
      hashes.push_back(core::HashOf(core::KeyOf(job.routing, job.id, task++, line)));
    }
  }
  if (hashes.size() != job.tasks) return Contradiction(job.id);
  return hashes;
}

}  // namespace

std::unexpected<Error> NoSuchJob(JobId id) {
  return Fail(Code::kNotFound, "there is no job {}; `muster jobs` lists those that are kept",
              Number(id));
}

std::unexpected<Error> NoSuchJob(std::string_view name) {
  return Fail(Code::kNotFound, "you have no job named {}; `muster jobs` lists those that are kept",
              name);
}

Result<core::StoredJob> LoadJob(Store& store, JobId id) {
  MUSTER_ASSIGN(std::optional<JobRow> row, store.FindJob(id));
  if (!row) return NoSuchJob(id);
  core::StoredJob job{.ledger = core::Ledger(row->record.tasks)};
  job.record = std::move(row->record);
  MUSTER_ASSIGN(job.groups, store.ReadGroups(id));

  std::uint64_t events = 0;
  if (job.record.events > 0) {
    MUSTER_TRY(store.VisitEvents(id, 0, [&](std::uint64_t ordinal, const core::TaskEvent& event) {
      if (ordinal != events) return false;
      job.ledger.Apply(event);
      ++events;
      return true;
    }));
  }
  std::uint32_t tasks = 0;
  for (const core::GroupRecord& group : job.groups) tasks += group.count;
  if (events != job.record.events || tasks != job.record.tasks) return Contradiction(id);
  if (core::KeysNeedLines(job.record.routing)) {
    MUSTER_ASSIGN(job.key_hashes, HashKeys(store, job.record));
  }
  return job;
}

Result<core::Snapshot> LoadAllButJobs(Store& store) {
  core::Snapshot snapshot;
  MUSTER_ASSIGN(snapshot.counters, store.ReadCounters());
  MUSTER_ASSIGN(snapshot.tree, store.ReadTree());
  MUSTER_ASSIGN(snapshot.queues, store.ReadQueues());
  MUSTER_ASSIGN(snapshot.workers, store.ReadWorkers());
  MUSTER_ASSIGN(snapshot.cordons, store.ReadCordons());
  MUSTER_ASSIGN(snapshot.deployments, store.ReadDeployments());
  MUSTER_ASSIGN(snapshot.versions, store.ReadVersions());
  MUSTER_ASSIGN(snapshot.fleets, store.ReadFleets());
  MUSTER_ASSIGN(snapshot.members, store.ReadMembers());
  return snapshot;
}

LiveJobReader::LiveJobReader(Store& store, const std::vector<core::WorkerRecord>& workers)
    : store_(store),
      next_(std::async(std::launch::deferred, &LiveJobReader::ReadPage, this, JobId{})) {
  for (const core::WorkerRecord& worker : workers) {
    for (const core::AttemptRecord& attempt : worker.attempts)
      placed_.emplace(attempt.job, attempt.task);
  }
}

Result<> LiveJobReader::CheckAttempts(const core::StoredJob& job) {
  std::set<TaskIndex> seen;
  while (const auto attempt = placed_.extract(job.record.id)) {
    if (!job.ledger.open.Contains(attempt.mapped()) || !seen.insert(attempt.mapped()).second)
      return Contradiction(job.record.id);
  }
  return {};
}

LiveJobReader::Page LiveJobReader::ReadPage(JobId after) {
  MUSTER_ASSIGN(std::vector<core::StoredJob> jobs, store_.ScanLiveJobs(after, kJobsPerPage));
  for (core::StoredJob& job : jobs) {
    if (job.groups.empty()) {
      MUSTER_ASSIGN(job, LoadJob(store_, job.record.id));
      std::erase_if(job.groups, [&](const core::GroupRecord& group) {
        const core::TaskRange tasks{.first = group.first, .end = group.first + group.count};
        return core::IsSpent(job.record, job.ledger, tasks);
      });
    }
    MUSTER_TRY(CheckAttempts(job));
  }
  if (jobs.size() < kJobsPerPage && !placed_.empty()) return Contradiction(placed_.begin()->first);
  return jobs;
}

Result<std::vector<core::StoredJob>> LiveJobReader::Next() {
  if (!next_.valid()) return {};
  Page page = next_.get();
  if (page && page->size() == kJobsPerPage)
    next_ = std::async(&LiveJobReader::ReadPage, this, page->back().record.id);
  return page;
}

Result<core::Snapshot> LoadSnapshot(Store& store) {
  MUSTER_ASSIGN(core::Snapshot snapshot, LoadAllButJobs(store));
  for (LiveJobReader reader(store, snapshot.workers);;) {
    MUSTER_ASSIGN(std::vector<core::StoredJob> jobs, reader.Next());
    if (jobs.empty()) return snapshot;
    std::ranges::move(jobs, std::back_inserter(snapshot.live_jobs));
  }
}

}  // namespace muster::store
