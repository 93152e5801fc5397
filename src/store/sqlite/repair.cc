#include "store/sqlite/repair.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "base/file.h"
#include "store/loading.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/database.h"

namespace muster::store::sqlite {
namespace {

namespace fs = std::filesystem;

struct Survey {
  std::uint64_t batch = 0;
  bool pages_are_sound = false;
};

Survey SurveyFile(const fs::path& path) {
  Survey survey;
  try {
    Database db(path);
    survey.batch = db.QueryInteger("SELECT sum(batch) FROM partitions");
    Rows verdict = db.Query("PRAGMA integrity_check(1)");
    survey.pages_are_sound = verdict.Next() && verdict.Bytes(0) == "ok";
  } catch (const Failure&) {
    survey.pages_are_sound = false;
  }
  return survey;
}

// All of one job, as the writes that would store it.
Result<Writes> ReadWhole(Store& source, const core::StoredJob& job) {
  const JobId id = job.record.id;
  Writes writes;
  MUSTER_ASSIGN(const std::optional<JobRow> row, source.FindJob(id));
  if (!row) return NoSuchJob(id);
  writes.new_jobs[id].info = row->info;
  writes.changes.groups = job.groups;
  for (const core::GroupRecord& group : job.groups) {
    MUSTER_ASSIGN(const GroupRow whole, source.ReadGroup(id, group.first));
    writes.new_jobs[id].specs[group.first] = whole.spec;
    for (TaskIndex task = group.first; whole.spec.has_inputs && task < group.first + group.count;) {
      MUSTER_ASSIGN(InputChunk chunk, source.ReadInputs(id, task));
      task = chunk.first + static_cast<TaskIndex>(chunk.inputs.size());
      writes.inputs.push_back(std::make_shared<const InputChunk>(std::move(chunk)));
    }
  }
  core::JobChange& change = writes.changes.jobs.emplace_back(job.record);
  // The counts of parked jobs may be lost. A core parks these again if it needs to.
  if (change.record.phase == core::Phase::kParked) change.record.phase = core::Phase::kLive;
  MUSTER_TRY(source.VisitEvents(id, 0, [&](std::uint64_t, core::TaskEvent& event) {
    for (const bool is_stderr : {false, true}) {
      const std::string& digest =
          is_stderr ? event.outcome.stderr_digest : event.outcome.stdout_digest;
      if (!digest.empty()) writes.blob_uses.push_back({{id, event.attempt, is_stderr}, digest});
    }
    change.events.push_back(std::move(event));
    return true;
  }));
  return writes;
}

// Jobs are looked up one by one, since a scan would end at the first bad page.
Result<> Copy(Store& source, Store& target, Epoch epoch, core::Counters counters,
              Salvage& salvage) {
  std::map<JobId, core::TaskSet> open_tasks;
  for (JobId id{1}; id < counters.next_job; TakeNext(id)) {
    const Result<core::StoredJob> job = LoadJob(source, id);
    if (!job && job.error().code == Code::kNotFound) continue;
    Result<Writes> writes = job ? ReadWhole(source, *job) : std::unexpected(job.error());
    ++(writes ? salvage.jobs_kept : salvage.jobs_lost);
    if (!writes) continue;
    if (!job->ledger.open.empty()) open_tasks[id] = job->ledger.open;
    writes->changes.counters = counters;
    MUSTER_TRY(target.Commit(epoch, *writes));
  }

  Writes writes{.changes = {.counters = counters}};
  Result<std::vector<core::WorkerRecord>> workers = source.ReadWorkers();
  salvage.was_damaged |= !workers;
  if (workers) writes.changes.workers = *std::move(workers);
  for (core::WorkerRecord& worker : writes.changes.workers) {
    salvage.was_damaged |=
        0 < std::erase_if(worker.attempts, [&](const core::AttemptRecord& attempt) {
          core::TaskSet& open = open_tasks[attempt.job];
          if (!open.Contains(attempt.task)) return true;
          open.Erase(core::Only(attempt.task));
          return false;
        });
  }
  return target.Commit(epoch, writes);
}

Result<> Move(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return {};
  return FailErrno("move " + from.string());
}

// Works on a copy, since merely opening and closing a database can change it.
Result<Salvage> Rebuild(const Options& options, const fs::path& copy, const fs::path& rebuilt) {
  for (const fs::path& file : {options.path, LogPath(options.path)}) {
    std::error_code error;
    fs::copy_file(file, file == options.path ? copy : LogPath(copy), error);
    if (error && error != std::errc::no_such_file_or_directory) {
      return Fail(Code::kInternal, "cannot copy {}: {}", file.string(), error.message());
    }
  }
  const Marker marker = ReadMarker(options.path);
  const Survey survey = SurveyFile(copy);
  Salvage salvage{.was_damaged = !survey.pages_are_sound,
                  .commits_lost = marker.batch - std::min(marker.batch, survey.batch)};

  auto source = Open({.path = copy, .partition = options.partition, .check_marker = false});
  if (!source && source.error().code != Code::kDamaged) return std::unexpected(source.error());
  const JobId next_job =
      source ? (*source)->ReadCounters().value_or(marker.counters).next_job : JobId{1};
  const core::Counters counters{
      .next_job = std::max(next_job, marker.counters.next_job),
      .next_attempt = std::max(options.first_attempt, marker.counters.next_attempt)};
  salvage.jobs_lost = Number(counters.next_job) - Number(next_job);

  MUSTER_ASSIGN(const auto target, Open({.path = rebuilt, .partition = options.partition}));
  MUSTER_ASSIGN(const Epoch epoch, target->TakeOver());
  MUSTER_TRY(source ? Copy(**source, *target, epoch, counters, salvage)
                    : target->Commit(epoch, {.changes = {.counters = counters}}));
  salvage.was_damaged |= salvage.jobs_lost > 0 || salvage.commits_lost > 0;
  return salvage;
}

}  // namespace

Result<Salvage> Repair(const Options& options, const fs::path& originals) {
  const fs::path scratch = options.path.string() + "-repair";
  const fs::path rebuilt = scratch / "rebuilt";
  std::error_code ignored;
  fs::remove_all(scratch, ignored);
  MUSTER_TRY(MakeDirectories(scratch));
  const Result<Salvage> salvage = Rebuild(options, scratch / "copy", rebuilt);
  if (salvage && salvage->was_damaged) {
    // The marker is replaced last, so that a server refuses to start on a swap that was cut short.
    MUSTER_TRY(MakeDirectories(originals));
    fs::copy_file(MarkerPath(options.path), originals / MarkerPath(options.path).filename(),
                  ignored);
    for (const fs::path& file :
         {options.path, LogPath(options.path), fs::path(options.path) += "-shm"}) {
      MUSTER_TRY(Move(file, originals / file.filename()));
    }
    MUSTER_TRY(Move(rebuilt, options.path));
    MUSTER_TRY(Move(MarkerPath(rebuilt), MarkerPath(options.path)));
    MUSTER_TRY(SyncPath(fs::absolute(options.path).parent_path()));
  }
  fs::remove_all(scratch, ignored);
  return salvage;
}

}  // namespace muster::store::sqlite
