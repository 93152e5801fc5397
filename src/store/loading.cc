#include "store/loading.h"

#include <algorithm>
#include <set>

namespace muster::store {
namespace {

std::unexpected<Error> Contradiction(JobId job) {
  return Fail(
      Code::kDamaged,
      "the store is damaged: the rows of job {} do not agree. Restore a backup, or stop the "
      "server and keep what can be read with: muster repair",
      Number(job));
}

Result<> CheckAttempts(const core::Snapshot& snapshot) {
  std::set<std::pair<JobId, TaskIndex>> placed;
  for (const core::WorkerRecord& worker : snapshot.workers) {
    for (const core::AttemptRecord& attempt : worker.attempts) {
      const auto job = std::ranges::lower_bound(snapshot.live_jobs, attempt.job, {},
                                                [](const auto& live) { return live.record.id; });
      if (job == snapshot.live_jobs.end() || job->record.id != attempt.job ||
          !job->ledger.open.Contains(attempt.task) ||
          !placed.emplace(attempt.job, attempt.task).second) {
        return Contradiction(attempt.job);
      }
    }
  }
  return {};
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
  return job;
}

Result<core::Snapshot> LoadSnapshot(Store& store) {
  core::Snapshot snapshot;
  MUSTER_ASSIGN(snapshot.counters, store.ReadCounters());
  MUSTER_ASSIGN(snapshot.tree, store.ReadTree());
  MUSTER_ASSIGN(snapshot.queues, store.ReadQueues());
  MUSTER_ASSIGN(snapshot.workers, store.ReadWorkers());
  MUSTER_ASSIGN(snapshot.cordons, store.ReadCordons());
  MUSTER_ASSIGN(const std::vector<JobId> live, store.LiveJobs());
  snapshot.live_jobs.reserve(live.size());
  for (const JobId id : live) {
    MUSTER_ASSIGN(core::StoredJob job, LoadJob(store, id));
    snapshot.live_jobs.push_back(std::move(job));
  }
  MUSTER_TRY(CheckAttempts(snapshot));
  return snapshot;
}

}  // namespace muster::store
