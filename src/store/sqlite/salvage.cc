#include "store/sqlite/salvage.h"

#include <algorithm>
#include <map>
#include <set>

#include "store/codec.h"
#include "store/loading.h"
#include "store/sql/arrears.h"
#include "store/sql/partition_store.h"
#include "store/sql/usage.h"
#include "store/sql/writing.h"
#include "store/sqlite/salvage_tables.h"

namespace muster::store::sqlite {
namespace {

using OpenTasks = std::map<JobId, core::TaskSet>;

std::uint64_t Shortfall(std::uint64_t wanted, std::uint64_t found) {
  return wanted - std::min(wanted, found);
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

class Copier {
 public:
  Copier(std::shared_ptr<StoreFile> source, const Marker& marker, std::shared_ptr<StoreFile> target)
      : source_(std::move(source)), target_(std::move(target)), marker_(marker) {}

  Result<Salvage> Run() {
    if (const Result<Marker> found = source_->Read(MarkerOf)) {
      salvage_.commits_lost = Shortfall(marker_.batch, found->batch);
      salvage_.jobs_lost = ids_lost_ = Shortfall(marker_.job_ids, found->job_ids);
    }
    UnbundleWhatCanBe();
    SettleWhatCanBe();
    for (const std::string& name : PartitionNames()) {
      MUSTER_TRY(CopyPartition(name));
    }
    MUSTER_TRY(target_->WriteAndMark([&](sql::Database& db) { return CopyTheRest(db); }));
    salvage_.kept_anything |= salvage_.jobs_kept > 0;
    salvage_.was_damaged |= salvage_.jobs_lost > 0 || salvage_.commits_lost > 0;
    return salvage_;
  }

 private:
  void NoteLoss(std::string remark) {
    salvage_.was_damaged = true;
    salvage_.remarks.push_back(std::move(remark));
  }

  // As rows of the source, which is a copy. Returns how many jobs are new in them.
  Result<std::int64_t> WriteOut(const std::string& partition, const std::string& packed) {
    return source_->Write([&](sql::Database& db) -> Result<std::int64_t> {
      sql::Edits edits;
      const std::int64_t jobs = sql::CountNewJobs(edits.AddPacked(packed, sql::kArrearsName));
      edits.Apply(db, partition);
      return jobs;
    });
  }

  // So that nothing depends on their indexes. The jobs of one that fails are counted when sought.
  void UnbundleWhatCanBe() {
    const PackedEdits bundles = source_->Read(SalvageBundles).value_or(PackedEdits());
    for (const auto& [partition, packed] : bundles.rows) std::ignore = WriteOut(partition, packed);
  }

  // One at a time, so that a bad page costs only the commits that touch it. A job that misses one
  // in the middle contradicts itself, and is left out later.
  void SettleWhatCanBe() {
    std::int64_t unsettled = source_
                                 ->Read([](sql::Database& db) {
                                   return db.QueryInteger("SELECT sum(owed_jobs) FROM partitions");
                                 })
                                 .value_or(0);
    const PackedEdits owed = source_->Read(SalvageArrears).value_or(PackedEdits{.is_whole = false});
    if (!owed.is_whole)
      NoteLoss("some recent commits are lost; tasks that ended in them run again");
    for (const auto& [partition, packed] : owed.rows) {
      const Result<std::int64_t> settled = WriteOut(partition, packed);
      if (settled) unsettled -= *settled;
      if (!settled) ++salvage_.commits_lost;
    }
    salvage_.jobs_lost += std::max<std::int64_t>(unsettled, 0);
  }

  // The bodies that can be read. If any cannot, it notes the loss.
  template <typename Record, typename... Args>
  std::vector<Record> ReadSound(std::string loss, const char* sql, const Args&... args) {
    std::vector<Record> records;
    bool is_whole = true;
    const Result<> read = source_->Read([&](sql::Database& db) {
      for (Rows rows = db.Query(sql, args...); rows.Next();) {
        if (Decode(rows.Bytes(0), records.emplace_back())) continue;
        records.pop_back();
        is_whole = false;
      }
    });
    if (!read || !is_whole) NoteLoss(std::move(loss));
    return records;
  }

  std::set<std::string> PartitionNames() {
    std::set<std::string> names = {kDefaultPartition};
    const auto collect = [&](const char* sql) {
      return source_->Read([&](sql::Database& db) {
        for (Rows rows = db.Query(sql); rows.Next();) names.emplace(rows.Bytes(0));
      });
    };
    // Every other partition was made for a tree.
    if (!collect("SELECT name FROM partitions"))
      std::ignore = collect("SELECT partition FROM trees");
    return names;
  }

  // The marker does not say which partition gave out the ids that were lost, so each skips them
  // all.
  JobId NextJob(Store& from, const std::string& name) {
    if (const Result<core::Counters> counters = from.ReadCounters()) {
      return JobId{Number(counters->next_job) + ids_lost_};
    }
    const Result<std::uint64_t> highest = source_->Read([&](sql::Database& db) {
      Rows rows = db.Query("SELECT max(id) FROM jobs WHERE partition = ?1", name);
      return rows.Next() ? rows.As<std::uint64_t>(0) : 0;
    });
    return JobId{std::max(marker_.job_ids, highest.value_or(0)) + 1};
  }

  Result<> CopyPartition(const std::string& name) {
    const std::unique_ptr<Store> from = sql::PartitionOf(source_, name);
    const std::unique_ptr<Store> to = sql::PartitionOf(target_, name);
    const core::Counters counters{
        .next_job = NextJob(*from, name),
        .next_attempt = std::max({target_->first_attempt(), marker_.next_attempt,
                                  from->ReadCounters().value_or(core::Counters()).next_attempt})};
    MUSTER_ASSIGN(const Epoch epoch, to->TakeOver());
    MUSTER_ASSIGN(OpenTasks open_tasks, CopyJobs(*from, *to, epoch, counters));
    return to->Commit(epoch, {.changes = {.counters = counters,
                                          .queues = ReadLeaves(*from, name),
                                          .tree = ReadTrees(*from, name),
                                          .workers = ReadWorkers(*from, open_tasks),
                                          .cordons = ReadCordons(*from, name),
                                          .deployments = ReadDeployments(name),
                                          .versions = ReadVersions(name),
                                          .fleets = ReadFleets(name),
                                          .members = ReadMembers(name)}});
  }

  // Jobs are looked up one by one, since a scan would end at the first bad page.
  Result<OpenTasks> CopyJobs(Store& from, Store& to, Epoch epoch, core::Counters counters) {
    OpenTasks open_tasks;
    for (JobId id{1}; Number(id) + ids_lost_ < Number(counters.next_job); TakeNext(id)) {
      const Result<core::StoredJob> job = LoadJob(from, id);
      if (!job && job.error().code == Code::kNotFound) continue;
      Result<Writes> writes = job ? ReadWhole(from, *job) : std::unexpected(job.error());
      ++(writes ? salvage_.jobs_kept : salvage_.jobs_lost);
      if (!writes) continue;
      if (!job->ledger.open.empty()) open_tasks[id] = job->ledger.open;
      writes->changes.counters = counters;
      MUSTER_TRY(to.Commit(epoch, *writes));
    }
    return open_tasks;
  }

  std::vector<core::QueueRecord> ReadLeaves(Store& from, const std::string& name) {
    Result<std::vector<core::QueueRecord>> leaves = from.ReadQueues();
    if (!leaves) {
      NoteLoss(
          fmt::format("in partition {}, jobs that had moved with their queue may be back "
                      "where they were; see `muster jobs`",
                      name));
      return {};
    }
    for (core::QueueRecord& leaf : *leaves) leaf.parked_jobs = leaf.parked_tasks = 0;
    return *std::move(leaves);
  }

  // Returns the one in force. If only the wanted one is left, the next load applies that.
  std::optional<core::TreeRecord> ReadTrees(Store& from, const std::string& name) {
    Result<core::TreeRecord> tree = from.ReadTree();
    const Result<std::optional<core::TreeChange>> wanted = from.ReadWantedTree();
    salvage_.was_damaged |= !tree || !wanted;
    if (wanted && *wanted) wanted_trees_.emplace(name, **wanted);
    salvage_.kept_anything |= wanted_trees_.contains(name) || (tree && tree->revision > 0);
    if (tree) return *std::move(tree);
    const auto catalog_commits = [](sql::Database& db) {
      return db.QueryInteger("SELECT commits FROM catalog");
    };
    if (wanted || source_->Read(catalog_commits) == 0) return std::nullopt;
    // Its ACLs are lost, and the tree that comes with no file would let everyone in.
    NoteLoss(
        fmt::format("the queue tree of partition {} is lost, so it takes no new jobs until "
                    "you run `muster queue apply`",
                    name));
    return core::TreeRecord{.config = core::ClosedTree()};
  }

  // With only those attempts whose tasks are still open.
  std::vector<core::WorkerRecord> ReadWorkers(Store& from, OpenTasks& open_tasks) {
    Result<std::vector<core::WorkerRecord>> workers = from.ReadWorkers();
    salvage_.was_damaged |= !workers;
    if (!workers) return {};
    for (core::WorkerRecord& worker : *workers) {
      salvage_.was_damaged |=
          0 < std::erase_if(worker.attempts, [&](const core::AttemptRecord& attempt) {
            core::TaskSet& open = open_tasks[attempt.job];
            if (!open.Contains(attempt.task)) return true;
            open.Erase(core::Only(attempt.task));
            return false;
          });
    }
    return *std::move(workers);
  }

  std::vector<core::Cordon> ReadCordons(Store& from, const std::string& name) {
    Result<std::vector<core::Cordon>> cordons = from.ReadCordons();
    if (cordons) return *std::move(cordons);
    NoteLoss(
        fmt::format("in partition {}, workers that were disabled by label take work again; "
                    "see `muster workers`",
                    name));
    return {};
  }

  std::vector<core::DeploymentRecord> ReadDeployments(const std::string& name) {
    auto deployments = ReadSound<core::DeploymentRecord>(
        fmt::format("in partition {}, a deployment may have lost its routing, and then sends its "
                    "work to unversioned workers; see `muster rollout status`",
                    name),
        "SELECT body FROM deployments WHERE partition = ?1", name);
    salvage_.kept_anything |= !deployments.empty();
    return deployments;
  }

  std::vector<core::VersionRecord> ReadVersions(const std::string& name) {
    return ReadSound<core::VersionRecord>(
        fmt::format("in partition {}, a version may be forgotten, or count its attempts anew; "
                    "see `muster rollout status`",
                    name),
        "SELECT body FROM versions WHERE partition = ?1", name);
  }

  std::vector<core::FleetRecord> ReadFleets(const std::string& name) {
    auto fleets = ReadSound<core::FleetRecord>(
        fmt::format("in partition {}, a fleet may be lost; if `muster fleet list` lacks one, stop "
                    "its workers by hand and apply its file again",
                    name),
        "SELECT body FROM fleets WHERE partition = ?1", name);
    salvage_.kept_anything |= !fleets.empty();
    return fleets;
  }

  std::vector<core::MemberRecord> ReadMembers(const std::string& name) {
    return ReadSound<core::MemberRecord>(
        fmt::format("in partition {}, a fleet may have lost track of a worker, and will replace "
                    "it; stop by hand any that `muster workers` does not list",
                    name),
        "SELECT body FROM members WHERE partition = ?1", name);
  }

  std::vector<TokenRow> ReadTokens() {
    auto tokens = ReadSound<TokenRow>("tokens may be lost; `muster token list` shows those kept",
                                      "SELECT body FROM tokens ORDER BY rowid");
    if (!tokens.empty() && salvage_.commits_lost > 0) {
      NoteLoss("a token that a lost commit revoked works again; check `muster token list`");
    }
    return tokens;
  }

  Result<> CopyTheRest(sql::Database& to) {
    const std::vector<TokenRow> tokens = ReadTokens();
    salvage_.kept_anything |= !tokens.empty();
    for (const TokenRow& token : tokens) WriteToken(to, token);
    for (const auto& [name, change] : wanted_trees_) WriteWantedTree(to, name, change);
    to.Run("UPDATE catalog SET commits = 1, first_job = ?1", JobId{marker_.job_ids + 1});
    MUSTER_ASSIGN(const bool is_whole,
                  source_->Read([&](sql::Database& from) { return SalvageUsage(from, to); }));
    if (!is_whole) NoteLoss("some of what `muster usage` reports may be lost");
    MUSTER_ASSIGN(const bool has_all_events,
                  source_->Read([&](sql::Database& from) { return SalvageJournal(from, to); }));
    if (!has_all_events) NoteLoss("some of what `muster events` reports may be lost");
    MUSTER_ASSIGN(const bool has_all_blobs,
                  source_->Read([&](sql::Database& from) { return SalvageBlobs(from, to); }));
    if (!has_all_blobs) NoteLoss("what is in S3 may be forgotten, and builds then upload it again");
    return {};
  }

  const std::shared_ptr<StoreFile> source_;
  const std::shared_ptr<StoreFile> target_;
  const Marker marker_;
  std::uint64_t ids_lost_ = 0;
  std::map<std::string, core::TreeChange> wanted_trees_;
  Salvage salvage_;
};

}  // namespace

Result<Salvage> CopyReadable(const std::shared_ptr<StoreFile>& source, const Marker& marker,
                             const std::shared_ptr<StoreFile>& target) {
  return Copier(source, marker, target).Run();
}

}  // namespace muster::store::sqlite
