#include "store/sql/partition_store.h"

#include <atomic>

#include "store/codec.h"
#include "store/micros.h"
#include "store/sql/decoding.h"
#include "store/sql/journal.h"
#include "store/sql/layout.h"
#include "store/sql/own_rows.h"
#include "store/sql/scribe.h"
#include "store/sql/usage.h"
#include "store/sql/writing.h"

namespace muster::store::sql {
namespace {

// A reader may stop at any event, so pages begin small.
constexpr std::int64_t kFirstPageRows = 4;
constexpr std::int64_t kLongestPageRows = 256;

// Each stops its transaction if the epoch has passed, by a NULL that its column refuses. So the
// rest of the transaction can be sent without waiting for the answer.
constexpr const char* kFence =
    "UPDATE partitions SET epoch = CASE WHEN epoch = ?2 THEN epoch END WHERE name = ?1";
constexpr const char* kFenceAndCount =
    "UPDATE partitions SET epoch = CASE WHEN epoch = ?2 THEN epoch END, batch = batch + 1, "
    "next_job = ?3, next_attempt = ?4 WHERE name = ?1";

class PartitionStore final : public Store {
  // For the tables that may be in arrears.
  template <typename Body>
  Result<std::invoke_result_t<Body, Database&>> ReadSettled(Body body) {
    MUSTER_TRY(scribe_.Settle());
    return pool_->Read(body);
  }

 public:
  PartitionStore(std::shared_ptr<Pool> pool, std::string name)
      : pool_(std::move(pool)), name_(std::move(name)) {}

  Result<Epoch> TakeOver() override {
    Epoch epoch{};
    MUSTER_TRY(scribe_.Begin([&](Database& db) -> Result<> {
      AddPartition(db, name_, pool_->first_attempt());
      if (!pool_->Owns(db, name_)) return Deposed();
      db.Run(
          "UPDATE jobs INDEXED BY jobs_open SET phase = 4 "
          "WHERE partition = ?1 AND phase != 3 AND phase = 0",
          name_);
      Rows rows = db.Query(
          "UPDATE partitions SET epoch = epoch + 1 WHERE name = ?1 RETURNING epoch", name_);
      rows.Next();
      epoch = rows.As<Epoch>(0);
      return {};
    }));
    return epoch_ = epoch;
  }

  Result<> Commit(Epoch epoch, const Writes& writes) override {
    const core::Counters& counters = writes.changes.counters;
    return scribe_.Commit(writes, [&](Database& db) {
      db.Run(kFenceAndCount, name_, epoch, counters.next_job, counters.next_attempt);
      WriteRows(db, name_, writes);
    });
  }

  Result<> Confirm(Epoch epoch) override {
    if (!pool_->is_shared()) return {};
    MUSTER_ASSIGN(const bool is_current, pool_->Read([&](Database& db) {
      return db.Query("SELECT 1 FROM partitions WHERE name = ?1 AND epoch = ?2", name_, epoch)
          .Next();
    }));
    if (is_current) return {};
    return Deposed();
  }

  Result<> CheckSpace() override { return pool_->CheckSpace(); }

  Result<core::Counters> ReadCounters() override {
    return pool_->Read([&](Database& db) {
      Rows rows = db.Query("SELECT next_job, next_attempt FROM partitions WHERE name = ?1", name_);
      if (!rows.Next()) return core::Counters();
      return core::Counters{.next_job = rows.As<JobId>(0), .next_attempt = rows.As<AttemptId>(1)};
    });
  }

  Result<core::TreeRecord> ReadTree() override {
    return pool_->Read([&](Database& db) {
      return FirstTree<core::TreeRecord>(
                 db.Query("SELECT body FROM trees WHERE partition = ?1 AND is_wanted = 0", name_))
          .value_or(core::TreeRecord());
    });
  }

  Result<std::optional<core::TreeChange>> ReadWantedTree() override {
    return pool_->Read([&](Database& db) {
      return FirstTree<core::TreeChange>(
          db.Query("SELECT body FROM trees WHERE partition = ?1 AND is_wanted = 1", name_));
    });
  }

  Result<std::vector<core::QueueRecord>> ReadQueues() override {
    return pool_->Read([&](Database& db) {
      std::vector<core::QueueRecord> queues;
      Rows rows = db.Query(
          "SELECT name, path, parked_jobs, parked_tasks, shielded_below FROM queues "
          "WHERE partition = ?1 ORDER BY name",
          name_);
      while (rows.Next()) {
        queues.push_back({.name = std::string(rows.Bytes(0)),
                          .path = std::string(rows.Bytes(1)),
                          .parked_jobs = rows.Integer(2),
                          .parked_tasks = rows.Integer(3),
                          .shielded_below = rows.As<AttemptId>(4)});
      }
      return queues;
    });
  }

  Result<std::vector<core::WorkerRecord>> ReadWorkers() override {
    return ReadSettled([&](Database& db) {
      return AllDecoded<core::WorkerRecord>(
          db.Query("SELECT body FROM workers WHERE partition = ?1 ORDER BY name", name_),
          "a worker");
    });
  }

  Result<std::vector<core::Cordon>> ReadCordons() override {
    return pool_->Read([&](Database& db) {
      std::vector<core::Cordon> cordons;
      Rows rows = db.Query("SELECT body FROM cordons WHERE partition = ?1", name_);
      if (!rows.Next() || Decode(rows.Bytes(0), cordons)) return cordons;
      throw WrongChecksum("the disabled labels");
    });
  }

  Result<std::vector<core::DeploymentRecord>> ReadDeployments() override {
    return pool_->Read([&](Database& db) {
      return AllDecoded<core::DeploymentRecord>(
          db.Query("SELECT body FROM deployments WHERE partition = ?1 ORDER BY name", name_),
          "a deployment");
    });
  }

  Result<std::vector<core::VersionRecord>> ReadVersions() override {
    return pool_->Read([&](Database& db) {
      return AllDecoded<core::VersionRecord>(
          db.Query("SELECT body FROM versions WHERE partition = ?1 ORDER BY deployment, name",
                   name_),
          "a version");
    });
  }

  Result<std::vector<core::FleetRecord>> ReadFleets() override {
    return pool_->Read([&](Database& db) {
      return AllDecoded<core::FleetRecord>(
          db.Query("SELECT body FROM fleets WHERE partition = ?1 ORDER BY name", name_), "a fleet");
    });
  }

  Result<std::vector<core::MemberRecord>> ReadMembers() override {
    return pool_->Read([&](Database& db) {
      return AllDecoded<core::MemberRecord>(
          db.Query("SELECT body FROM members WHERE partition = ?1 ORDER BY name", name_),
          "a member of a fleet");
    });
  }

  Result<std::vector<JobId>> LiveJobs() override {
    return ReadSettled([&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_open "
                   "WHERE partition = ?1 AND phase != 3 AND phase = 1 ORDER BY id",
                   name_));
    });
  }

  Result<std::vector<core::StoredJob>> ScanLiveJobs(JobId after, std::size_t limit) override {
    return ReadSettled([&](Database& db) { return own_rows_.ScanLive(db, after, limit); });
  }

  Result<std::vector<core::Rank>> ParkedJobs(const core::ParkedQuery& query) override {
    return ReadSettled([&](Database& db) {
      std::vector<core::Rank> ranks;
      const auto collect = [&](const char* sql) {
        Rows rows = db.Query(sql, name_, query.queue, std::int64_t{query.from.priority},
                             query.from.job, static_cast<std::int64_t>(query.count - ranks.size()));
        while (rows.Next()) {
          ranks.push_back(
              {.priority = static_cast<std::int32_t>(rows.Integer(0)), .job = rows.As<JobId>(1)});
        }
      };
      // Two searches, since priority and id run in opposite directions. Rows cannot become parked
      // between them unless the core still has those jobs in memory.
      collect(
          "SELECT priority, id FROM jobs INDEXED BY jobs_open WHERE partition = ?1 AND phase != 3 "
          "AND phase = 2 AND queue = ?2 AND priority = ?3 AND id >= ?4 ORDER BY id LIMIT ?5");
      collect(
          "SELECT priority, id FROM jobs INDEXED BY jobs_open WHERE partition = ?1 AND phase != 3 "
          "AND phase = 2 AND queue = ?2 AND priority < ?3 ORDER BY priority DESC, id LIMIT ?5");
      return ranks;
    });
  }

  Result<std::optional<JobRow>> FindJob(JobId id) override {
    return ReadSettled([&](Database& db) { return own_rows_.FindJob(db, id); });
  }

  Result<std::optional<JobId>> FindByName(const std::string& user,
                                          const std::string& name) override {
    return ReadSettled([&](Database& db) {
      return FirstJobId(db.Query(
          "SELECT id FROM jobs INDEXED BY jobs_by_name WHERE partition = ?1 AND \"user\" = ?2 AND "
          "name = ?3 AND name != '' AND phase BETWEEN 1 AND 3 ORDER BY id DESC LIMIT 1",
          name_, user, name));
    });
  }

  Result<std::optional<JobId>> FindByRepeatKey(const std::string& user,
                                               const std::string& key) override {
    MUSTER_ASSIGN(const Scribe::KeyNews news, scribe_.Recall(user, key));
    if (!news.may_be_settled) return news.job;
    return pool_->ReadOneRow(
        [&](Database& db) { return own_rows_.FindByRepeatKey(db, user, key); });
  }

  Result<std::vector<JobRow>> ScanJobs(const JobScan& scan) override {
    return ReadSettled([&](Database& db) { return own_rows_.Scan(db, scan); });
  }

  Result<std::vector<core::GroupRecord>> ReadGroups(JobId job) override {
    return ReadSettled([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, tasks, policy FROM task_groups "
          "WHERE partition = ?1 AND job = ?2 ORDER BY first_task",
          name_, job);
      std::vector<core::GroupRecord> groups;
      while (rows.Next()) groups.push_back(GroupAt(rows, job));
      if (!groups.empty()) return groups;
      if (const auto own = own_rows_.Find(db, job); own && !own->policy.empty())
        groups.push_back(LoneGroupOf(job, own->policy));
      return groups;
    });
  }

  Result<GroupRow> ReadGroup(JobId job, TaskIndex task) override {
    return ReadSettled([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, tasks, policy, spec FROM task_groups WHERE partition = ?1 "
          "AND job = ?2 AND first_task <= ?3 ORDER BY first_task DESC LIMIT 1",
          name_, job, std::int64_t{task});
      const auto spec = [&](std::string_view bytes) {
        return Decoded<Spec>(bytes, "the command", job);
      };
      if (rows.Next()) return GroupRow{.record = GroupAt(rows, job), .spec = spec(rows.Bytes(3))};
      const OwnRow own = RequireOwn(db, job, &OwnRow::policy);
      return GroupRow{.record = LoneGroupOf(job, own.policy), .spec = spec(own.spec)};
    });
  }

  Result<InputChunk> ReadInputs(JobId job, TaskIndex task) override {
    return ReadSettled([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, body FROM inputs WHERE partition = ?1 "
          "AND job = ?2 AND first_task <= ?3 ORDER BY first_task DESC LIMIT 1",
          name_, job, std::int64_t{task});
      const auto chunk_of = [&](TaskIndex first, std::string_view body) {
        return InputChunk{.job = job,
                          .first = first,
                          .inputs = Decoded<std::vector<std::string>>(body, "an input", job)};
      };
      InputChunk chunk = rows.Next() ? chunk_of(rows.As<TaskIndex>(0), rows.Bytes(1))
                                     : chunk_of(0, RequireOwn(db, job, &OwnRow::input).input);
      if (task - chunk.first < chunk.inputs.size()) return chunk;
      throw Failure(Failure::Kind::kMissingRow, fmt::format("job {} lacks an input", Number(job)));
    });
  }

  Result<> VisitEvents(JobId job, std::uint64_t from_ordinal, const EventVisitor& visit) override {
    const auto page = [&](Database& db, std::int64_t after, std::int64_t limit) {
      if (after >= 0) {
        return db.Query(
            "SELECT ordinal, ordinal, body FROM events WHERE partition = ?1 AND job = ?2 "
            "AND ordinal > ?3 ORDER BY 1 LIMIT ?4",
            name_, job, after, limit);
      }
      return db.Query(
          "SELECT ordinal, ordinal, body FROM events WHERE partition = ?1 AND job = ?2 AND "
          "ordinal >= (SELECT coalesce(max(ordinal), 0) FROM events WHERE partition = ?1 AND job = "
          "?2 "
          "AND ordinal <= ?3) ORDER BY 1 LIMIT ?4",
          name_, job, static_cast<std::int64_t>(from_ordinal), limit);
    };
    return VisitPages(job, kFirstPageRows, page,
                      [&](std::uint64_t ordinal, core::TaskEvent& event) {
                        return ordinal < from_ordinal || visit(ordinal, event);
                      });
  }

  Result<> VisitEventsOf(JobId job, core::TaskRange tasks, const EventVisitor& visit) override {
    // Within a job, ids rise as ordinals do; ordering by id spares a sort of the bodies. The `+ 0`
    // keeps a planner from walking every job's ids for the sake of that order.
    const auto page = [&](Database& db, std::int64_t after, std::int64_t limit) {
      return db.Query(
          "SELECT id, ordinal, body FROM events WHERE id IN (SELECT id FROM ("
          "SELECT id FROM events WHERE partition = ?1 AND job = ?2 AND span BETWEEN ?3 AND ?4 "
          "UNION ALL SELECT id FROM events WHERE partition = ?1 AND job = ?2 AND span = ?5"
          ") AS touching WHERE id + 0 > ?6 ORDER BY id + 0 LIMIT ?7) ORDER BY id",
          name_, job, std::int64_t{tasks.first / kTasksPerSpan},
          std::int64_t{(tasks.end - 1) / kTasksPerSpan}, kNoSpan, after, limit);
    };
    return VisitPages(
        job, kLongestPageRows, page, [&](std::uint64_t ordinal, core::TaskEvent& event) {
          const bool touches = event.first < tasks.end && event.first + event.count > tasks.first;
          return !touches || visit(ordinal, event);
        });
  }

  Result<std::optional<std::string>> FindOutput(const OutputId& output) override {
    return pool_->Read([&](Database& db) -> std::optional<std::string> {
      Rows rows =
          db.Query("SELECT digest FROM blob_uses WHERE partition = ?1 AND job = ?2 AND output = ?3",
                   name_, output.job, OutputKey(output.attempt, output.is_stderr));
      if (!rows.Next()) return std::nullopt;
      return std::string(rows.Bytes(0));
    });
  }

  Result<std::vector<std::string>> LiveUploads() override {
    return ReadSettled([&](Database& db) {
      Rows rows = db.Query(
          "SELECT DISTINCT upload FROM task_groups AS g INDEXED BY task_groups_with_upload "
          "CROSS JOIN jobs AS j WHERE j.partition = g.partition AND j.id = g.job "
          "AND g.partition = ?1 AND upload != '' AND j.phase < 3",
          name_);
      std::vector<std::string> uploads;
      while (rows.Next()) uploads.emplace_back(rows.Bytes(0));
      return uploads;
    });
  }

  Result<std::vector<UsageRow>> ReadUsage(const UsageQuery& query) override {
    return ReadSettled([&](Database& db) { return SumUsage(db, name_, query); });
  }

  Result<bool> FoldUsageBefore(WallTime time) override {
    Result<bool> any = pool_->Read([&](Database& db) { return HasUsageToFold(db, name_, time); });
    if (!any.value_or(false)) return any;
    return pool_->Write([&](Database& db) -> Result<bool> {
      db.Run(kFence, name_, epoch_.load());
      FoldUsageSlice(db, name_, time);
      return true;
    });
  }

  Result<std::vector<JournalEntry>> ReadJournal(const JournalScan& scan) override {
    return pool_->Read([&](Database& db) { return ScanJournal(db, name_, scan); });
  }

  Result<bool> TrimJournal(WallTime before) override {
    MUSTER_ASSIGN(const auto oldest, ReadJournal({.below = Micros(before), .limit = 1}));
    if (oldest.empty()) return false;
    return pool_->Write([&](Database& db) -> Result<bool> {
      db.Run(kFence, name_, epoch_.load());
      TrimJournalSlice(db, name_, before);
      return true;
    });
  }

  Result<std::vector<JobId>> FinishedBefore(WallTime time, std::size_t limit) override {
    const auto in_rows = [&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_done WHERE partition = ?1 AND phase = 3 "
                   "AND finished_at < ?2 LIMIT ?3",
                   name_, time, static_cast<std::int64_t>(limit)));
    };
    MUSTER_ASSIGN(std::vector<JobId> jobs, ReadSettled(in_rows));
    if (jobs.size() == limit || !pool_->has_arrears()) return jobs;
    MUSTER_ASSIGN(const bool has_bundle, pool_->Read([&](Database& db) {
      return HasBundleFinishedBefore(db, name_, time);
    }));
    if (!has_bundle) return jobs;
    Result<std::vector<JobId>> more = pool_->Write([&](Database& db) -> Result<std::vector<JobId>> {
      UnbundleFinishedBefore(db, name_, time);
      return in_rows(db);
    });
    // A bundle that is damaged, or finds no room, must not keep the others.
    return more || jobs.empty() ? more : jobs;
  }

  Result<std::vector<JobId>> ExpiredJobs(std::size_t limit) override {
    return ReadSettled([&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_open WHERE partition = ?1 AND phase != 3 "
                   "AND phase = 4 LIMIT ?2",
                   name_, static_cast<std::int64_t>(limit)));
    });
  }

  Result<std::vector<BlobUse>> BlobsToPurge(const std::vector<JobId>& jobs) override {
    return pool_->Read([&](Database& db) { return BlobsOfNextSlice(db, name_, jobs); });
  }

  Result<> Purge(const std::vector<JobId>& jobs) override {
    return pool_->Write([&](Database& db) -> Result<> {
      db.Run(kFence, name_, epoch_.load());
      PurgeSlice(db, name_, jobs);
      return {};
    });
  }

 private:
  [[nodiscard]] std::unexpected<Error> Deposed() const {
    return Fail(Code::kUnavailable, "partition {} has another owner", name_);
  }

  // With that column filled.
  OwnRow RequireOwn(Database& db, JobId job, std::string OwnRow::* column) {
    std::optional<OwnRow> own = own_rows_.Find(db, job);
    if (own && !((*own).*column).empty()) return *std::move(own);
    throw Failure(Failure::Kind::kMissingRow, fmt::format("job {} is no longer kept", Number(job)));
  }

  // `page` gives a cursor, an ordinal and a body, for the rows after a cursor or after -1.
  template <typename Page>
  Result<> VisitPages(JobId job, std::int64_t limit, Page page, const EventVisitor& visit) {
    MUSTER_ASSIGN(bool has_more, ReadSettled([&](Database& db) {
                    const std::optional<OwnRow> own = own_rows_.Find(db, job);
                    return !own || own->events.empty() || VisitBody(job, 0, own->events, visit);
                  }));
    for (std::int64_t after = -1; has_more; limit = std::min(2 * limit, kLongestPageRows)) {
      MUSTER_TRY(pool_->Read([&](Database& db) {
        std::int64_t count = 0;
        for (Rows rows = page(db, after, limit); has_more && rows.Next(); ++count) {
          after = rows.Integer(0);
          has_more = VisitBody(job, rows.Integer(1), rows.Bytes(2), visit);
        }
        has_more &= count == limit;
      }));
    }
    return {};
  }

  const std::shared_ptr<Pool> pool_;
  const std::string name_;
  std::atomic<Epoch> epoch_{};
  Scribe scribe_{*pool_, name_};
  OwnRows own_rows_{*pool_, name_};
};

}  // namespace

std::unique_ptr<Store> PartitionOf(std::shared_ptr<Pool> pool, std::string name) {
  return std::make_unique<PartitionStore>(std::move(pool), std::move(name));
}

}  // namespace muster::store::sql
