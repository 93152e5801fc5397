#include "store/sqlite/sqlite_store.h"

#include <fcntl.h>

#include <mutex>

#include "base/disk_space.h"
#include "base/file.h"
#include "store/codec.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/database.h"
#include "store/sqlite/schema.h"
#include "store/sqlite/writing.h"

namespace muster::store::sqlite {
namespace {

constexpr std::size_t kIdleReaders = 8;

template <typename Record>
Record Decoded(const Rows& rows, int column, std::string_view what, JobId job) {
  Record record;
  if (Decode(rows.Bytes(column), record)) return record;
  throw Failure(Failure::Kind::kDamagedRow,
                fmt::format("the checksum of {} of job {} is wrong", what, Number(job)));
}

template <typename Id>
Id IdAt(const Rows& rows, int column) {
  return static_cast<Id>(rows.Integer(column));
}

std::vector<JobId> JobIds(Rows rows) {
  std::vector<JobId> ids;
  while (rows.Next()) ids.push_back(IdAt<JobId>(rows, 0));
  return ids;
}

std::optional<JobId> FirstJobId(Rows rows) {
  if (!rows.Next()) return std::nullopt;
  return IdAt<JobId>(rows, 0);
}

// id, state, info
JobRow JobAt(const Rows& rows) {
  const auto id = IdAt<JobId>(rows, 0);
  JobRow row{.record = Decoded<core::JobRecord>(rows, 1, "the state", id),
             .info = Decoded<JobInfo>(rows, 2, "the name", id)};
  row.record.id = id;
  return row;
}

// first_task, tasks, policy
core::GroupRecord GroupAt(const Rows& rows, JobId job) {
  return {.job = job,
          .first = static_cast<TaskIndex>(rows.Integer(0)),
          .count = static_cast<std::uint32_t>(rows.Integer(1)),
          .policy = Decoded<core::Policy>(rows, 2, "the policy", job)};
}

void RequireRow(Rows& rows, JobId job) {
  if (rows.Next()) return;
  throw Failure(Failure::Kind::kMissingRow, fmt::format("job {} is no longer kept", Number(job)));
}

// ordinal, body
void Visit(Rows rows, JobId job, const EventVisitor& visit) {
  while (rows.Next()) {
    std::uint64_t ordinal = rows.Integer(0);
    for (auto& event : Decoded<std::vector<core::TaskEvent>>(rows, 1, "an outcome", job)) {
      if (!visit(ordinal++, event)) return;
    }
  }
}

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(Options options) : options_(std::move(options)) {}

  Result<> Open() {
    // SQLite gives its other files the mode of this one, which is private.
    MUSTER_TRY(OpenFile(path(), O_RDWR | O_CREAT));
    MUSTER_ASSIGN(marker_file_, OpenFile(MarkerPath(path()), O_RDWR | O_CREAT));
    return Guard([&]() -> Result<> {
      Database& db = *(writer_ = std::make_unique<Database>(path()));
      const bool is_new = db.QueryInteger("SELECT count(*) FROM sqlite_schema") == 0;
      if (!is_new) {
        MUSTER_TRY(CheckFormat(db));
      }
      const std::uint64_t batch = is_new ? 0 : db.QueryInteger("SELECT sum(batch) FROM partitions");
      if (const Marker marker = ReadMarker(path()); options_.check_marker && marker.batch > batch) {
        return std::unexpected(LostCommits(path(), marker.batch - batch));
      }
      if (is_new) {
        db.RunScript(fmt::format(
            "PRAGMA page_size = {}; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {} COMMIT",
            kPageBytes, kApplicationId, kFormatVersion, kSchema));
      }
      db.RunScript(
          "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -16384;"
          "PRAGMA journal_size_limit = 16777216");
      db.FoldLogOnClose(true);
      return {};
    });
  }

  Result<Epoch> TakeOver() override {
    return Write([&](Database& db) -> Result<Epoch> {
      db.Run(
          "UPDATE jobs INDEXED BY jobs_open SET phase = 4 "
          "WHERE partition = ?1 AND phase != 3 AND phase = 0",
          partition());
      Rows rows = db.Query(
          "INSERT INTO partitions VALUES (?1, 1, 0, 1, ?2) "
          "ON CONFLICT DO UPDATE SET epoch = epoch + 1 RETURNING epoch",
          partition(), options_.first_attempt);
      rows.Next();
      return IdAt<Epoch>(rows, 0);
    });
  }

  Result<> Commit(Epoch epoch, const Writes& writes) override {
    const core::Counters& counters = writes.changes.counters;
    MUSTER_ASSIGN(
        const std::uint64_t batch, Write([&](Database& db) -> Result<std::uint64_t> {
          if (db.Run("UPDATE partitions SET batch = batch + 1, next_job = ?3, next_attempt = ?4 "
                     "WHERE name = ?1 AND epoch = ?2",
                     partition(), epoch, counters.next_job, counters.next_attempt) == 0) {
            return Fail(Code::kConflict, "partition {} has a newer owner", partition());
          }
          WriteRows(db, partition(), writes);
          return db.QueryInteger("SELECT sum(batch) FROM partitions");
        }));
    // A marker that falls behind does no harm.
    std::ignore = WriteMarker(marker_file_, {.batch = batch, .counters = counters});
    return {};
  }

  Result<> CheckSpace() override { return CheckDiskSpace(path()); }

  Result<core::Counters> ReadCounters() override {
    return Read([&](Database& db) {
      Rows rows =
          db.Query("SELECT next_job, next_attempt FROM partitions WHERE name = ?1", partition());
      if (!rows.Next()) return core::Counters();
      return core::Counters{.next_job = IdAt<JobId>(rows, 0),
                            .next_attempt = IdAt<AttemptId>(rows, 1)};
    });
  }

  Result<std::vector<core::QueueRecord>> ReadQueues() override {
    return Read([&](Database& db) {
      std::vector<core::QueueRecord> queues;
      Rows rows = db.Query(
          "SELECT name, parked_jobs, parked_tasks FROM queues WHERE partition = ?1 ORDER BY name",
          partition());
      while (rows.Next()) {
        queues.push_back({.name = std::string(rows.Bytes(0)),
                          .parked_jobs = rows.Integer(1),
                          .parked_tasks = rows.Integer(2)});
      }
      return queues;
    });
  }

  Result<std::vector<core::WorkerRecord>> ReadWorkers() override {
    return Read([&](Database& db) {
      std::vector<core::WorkerRecord> workers;
      Rows rows =
          db.Query("SELECT body FROM workers WHERE partition = ?1 ORDER BY name", partition());
      while (rows.Next()) {
        if (Decode(rows.Bytes(0), workers.emplace_back())) continue;
        throw Failure(Failure::Kind::kDamagedRow, "the checksum of a worker is wrong");
      }
      return workers;
    });
  }

  Result<std::vector<JobId>> LiveJobs() override {
    return Read([&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_open "
                   "WHERE partition = ?1 AND phase != 3 AND phase = 1 ORDER BY id",
                   partition()));
    });
  }

  Result<std::vector<core::Rank>> ParkedJobs(const core::ParkedQuery& query) override {
    return Read([&](Database& db) {
      std::vector<core::Rank> ranks;
      const auto collect = [&](const char* sql) {
        Rows rows = db.Query(sql, partition(), query.queue, std::int64_t{query.from.priority},
                             query.from.job, static_cast<std::int64_t>(query.count - ranks.size()));
        while (rows.Next()) {
          ranks.push_back({.priority = static_cast<std::int32_t>(rows.Integer(0)),
                           .job = IdAt<JobId>(rows, 1)});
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
    return Read([&](Database& db) -> std::optional<JobRow> {
      Rows rows = db.Query(
          "SELECT id, state, info FROM jobs "
          "WHERE partition = ?1 AND id = ?2 AND phase BETWEEN 1 AND 3",
          partition(), id);
      if (!rows.Next()) return std::nullopt;
      return JobAt(rows);
    });
  }

  Result<std::optional<JobId>> FindByName(const std::string& user,
                                          const std::string& name) override {
    return Read([&](Database& db) {
      return FirstJobId(db.Query(
          "SELECT id FROM jobs INDEXED BY jobs_by_name WHERE partition = ?1 AND user = ?2 AND "
          "name = ?3 AND name != '' AND phase BETWEEN 1 AND 3 ORDER BY id DESC",
          partition(), user, name));
    });
  }

  Result<std::optional<JobId>> FindByRepeatKey(const std::string& user,
                                               const std::string& key) override {
    return ReadOneRow([&](Database& db) {
      return FirstJobId(db.Query(
          "SELECT id FROM jobs INDEXED BY jobs_by_key WHERE partition = ?1 AND user = ?2 AND "
          "repeat_key = ?3 AND repeat_key != '' AND phase BETWEEN 1 AND 3 ORDER BY id DESC",
          partition(), user, key));
    });
  }

  Result<std::vector<JobRow>> ScanJobs(const JobScan& scan) override {
    return Read([&](Database& db) {
      const char* sql = scan.newest_first
                            ? "SELECT id, state, info FROM jobs WHERE partition = ?1 AND id < ?2 "
                              "AND +phase BETWEEN 1 AND ?3 ORDER BY id DESC LIMIT ?4"
                            : "SELECT id, state, info FROM jobs WHERE partition = ?1 AND id > ?2 "
                              "AND +phase BETWEEN 1 AND ?3 ORDER BY id LIMIT ?4";
      const JobId after =
          scan.newest_first && scan.after == JobId{} ? core::kLastRank.job : scan.after;
      Rows rows = db.Query(sql, partition(), after,
                           scan.unfinished_only ? core::Phase::kParked : core::Phase::kDone,
                           static_cast<std::int64_t>(scan.limit));
      std::vector<JobRow> jobs;
      while (rows.Next()) jobs.push_back(JobAt(rows));
      return jobs;
    });
  }

  Result<std::vector<core::GroupRecord>> ReadGroups(JobId job) override {
    return Read([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, tasks, policy FROM task_groups "
          "WHERE partition = ?1 AND job = ?2 ORDER BY first_task",
          partition(), job);
      std::vector<core::GroupRecord> groups;
      while (rows.Next()) groups.push_back(GroupAt(rows, job));
      return groups;
    });
  }

  Result<GroupRow> ReadGroup(JobId job, TaskIndex task) override {
    return Read([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, tasks, policy, spec FROM task_groups WHERE partition = ?1 "
          "AND job = ?2 AND first_task <= ?3 ORDER BY first_task DESC",
          partition(), job, std::int64_t{task});
      RequireRow(rows, job);
      return GroupRow{.record = GroupAt(rows, job),
                      .spec = Decoded<Spec>(rows, 3, "the command", job)};
    });
  }

  Result<InputChunk> ReadInputs(JobId job, TaskIndex task) override {
    return Read([&](Database& db) {
      Rows rows = db.Query(
          "SELECT first_task, body FROM inputs WHERE partition = ?1 "
          "AND job = ?2 AND first_task <= ?3 ORDER BY first_task DESC",
          partition(), job, std::int64_t{task});
      RequireRow(rows, job);
      InputChunk chunk{.job = job,
                       .first = static_cast<TaskIndex>(rows.Integer(0)),
                       .inputs = Decoded<std::vector<std::string>>(rows, 1, "an input", job)};
      if (task - chunk.first < chunk.inputs.size()) return chunk;
      throw Failure(Failure::Kind::kMissingRow, fmt::format("job {} lacks an input", Number(job)));
    });
  }

  Result<> VisitEvents(JobId job, std::uint64_t from_ordinal, const EventVisitor& visit) override {
    return Read([&](Database& db) {
      Visit(db.Query(
                "SELECT ordinal, body FROM events WHERE partition = ?1 AND job = ?2 AND ordinal >= "
                "(SELECT max(ordinal) FROM events WHERE partition = ?1 AND job = ?2 AND ordinal <= "
                "?3) "
                "ORDER BY ordinal",
                partition(), job, static_cast<std::int64_t>(from_ordinal)),
            job, [&](std::uint64_t ordinal, core::TaskEvent& event) {
              return ordinal < from_ordinal || visit(ordinal, event);
            });
    });
  }

  Result<> VisitEventsOf(JobId job, core::TaskRange tasks, const EventVisitor& visit) override {
    return Read([&](Database& db) {
      // Within a job, ids rise as ordinals do; ordering by id spares a sort of the bodies.
      Visit(
          db.Query(
              "SELECT ordinal, body FROM events WHERE id IN ("
              "SELECT id FROM events WHERE partition = ?1 AND job = ?2 AND span BETWEEN ?3 AND ?4 "
              "UNION ALL SELECT id FROM events WHERE partition = ?1 AND job = ?2 AND span = ?5"
              ") ORDER BY id",
              partition(), job, std::int64_t{tasks.first / kTasksPerSpan},
              std::int64_t{(tasks.end - 1) / kTasksPerSpan}, kNoSpan),
          job, [&](std::uint64_t ordinal, core::TaskEvent& event) {
            const bool touches = event.first < tasks.end && event.first + event.count > tasks.first;
            return !touches || visit(ordinal, event);
          });
    });
  }

  Result<std::optional<std::string>> FindOutput(const OutputId& output) override {
    return Read([&](Database& db) -> std::optional<std::string> {
      Rows rows =
          db.Query("SELECT digest FROM blob_uses WHERE partition = ?1 AND job = ?2 AND output = ?3",
                   partition(), output.job, OutputKey(output.attempt, output.is_stderr));
      if (!rows.Next()) return std::nullopt;
      return std::string(rows.Bytes(0));
    });
  }

  Result<std::vector<JobId>> FinishedBefore(WallTime time, std::size_t limit) override {
    return Read([&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_done WHERE partition = ?1 AND phase = 3 "
                   "AND finished_at < ?2 LIMIT ?3",
                   partition(), time, static_cast<std::int64_t>(limit)));
    });
  }

  Result<std::vector<JobId>> ExpiredJobs(std::size_t limit) override {
    return Read([&](Database& db) {
      return JobIds(
          db.Query("SELECT id FROM jobs INDEXED BY jobs_open WHERE partition = ?1 AND phase != 3 "
                   "AND phase = 4 LIMIT ?2",
                   partition(), static_cast<std::int64_t>(limit)));
    });
  }

  Result<std::vector<std::string>> BlobsToPurge(const std::vector<JobId>& jobs) override {
    return Read([&](Database& db) { return BlobsOfNextSlice(db, partition(), jobs); });
  }

  Result<bool> IsBlobUsed(const std::string& digest) override {
    return Read([&](Database& db) {
      return db
          .Query(
              "SELECT 1 FROM blob_uses AS u CROSS JOIN jobs AS j ON j.partition = u.partition "
              "AND j.id = u.job WHERE u.digest = ?1 AND j.phase != 4",
              digest)
          .Next();
    });
  }

  Result<> Purge(const std::vector<JobId>& jobs) override {
    return Write([&](Database& db) -> Result<> {
      PurgeSlice(db, partition(), jobs);
      return {};
    });
  }

 private:
  [[nodiscard]] const std::filesystem::path& path() const { return options_.path; }
  [[nodiscard]] const std::string& partition() const { return options_.partition; }

  Result<> CheckFormat(Database& db) const {
    if (db.QueryInteger("PRAGMA application_id") != kApplicationId) {
      return Fail(Code::kInvalid, "{} is not a Muster store; name another with --store",
                  path().string());
    }
    if (const std::int64_t version = db.QueryInteger("PRAGMA user_version");
        version > kFormatVersion) {
      return Fail(Code::kConflict,
                  "{} has format {}, and this release reads up to {}; use a newer Muster",
                  path().string(), version, kFormatVersion);
    }
    return {};
  }

  template <typename Body>
  auto Guard(Body body) -> decltype(body()) {
    try {
      return body();
    } catch (const Failure& failure) {
      return std::unexpected(Explain(failure));
    }
  }

  Error Explain(const Failure& failure) {
    switch (failure.kind()) {
      case Failure::Kind::kFull: return DiskFull(path());
      case Failure::Kind::kDamagedRow: return DamagedRow(path(), failure.what());
      case Failure::Kind::kMissingRow: return {.code = Code::kNotFound, .message = failure.what()};
      case Failure::Kind::kDamagedPage:
        // Finding the place reads the whole file, so it is done once.
        std::call_once(damage_found_, [&] { damage_ = DamagedPage(path(), failure.what()); });
        return damage_;
      case Failure::Kind::kOther: break;
    }
    return {.code = Code::kUnavailable,
            .message = fmt::format("{}: {}", path().string(), failure.what())};
  }

  // One transaction, which is committed unless `body` fails.
  template <typename Body>
  auto Write(Body body) -> decltype(body(std::declval<Database&>())) {
    const std::scoped_lock lock(writer_mutex_);
    auto outcome = Guard([&] {
      writer_->Run("BEGIN IMMEDIATE");
      auto result = body(*writer_);
      if (result) writer_->Run("COMMIT");
      return result;
    });
    if (!outcome) writer_->RollBack();
    return outcome;
  }

  template <typename Body>
  auto Read(Body body) -> Result<decltype(body(std::declval<Database&>()))> {
    using Value = decltype(body(std::declval<Database&>()));
    return Guard([&]() -> Result<Value> {
      const auto give_back = [this](Database* db) { GiveBack(std::unique_ptr<Database>(db)); };
      const std::unique_ptr<Database, decltype(give_back)> db(Borrow().release(), give_back);
      if constexpr (std::is_void_v<Value>) {
        body(*db);
        return {};
      } else {
        return body(*db);
      }
    });
  }

  // Each commit empties the readers' caches, so the writer is quicker if it happens to be free.
  template <typename Body>
  auto ReadOneRow(Body body) -> Result<decltype(body(std::declval<Database&>()))> {
    const std::unique_lock lock(writer_mutex_, std::try_to_lock);
    if (!lock) return Read(body);
    return Guard([&] { return Result<decltype(body(*writer_))>(body(*writer_)); });
  }

  std::unique_ptr<Database> Borrow() {
    std::unique_lock lock(readers_mutex_);
    if (readers_.empty()) {
      lock.unlock();
      return std::make_unique<Database>(path());
    }
    std::unique_ptr<Database> db = std::move(readers_.back());
    readers_.pop_back();
    return db;
  }

  void GiveBack(std::unique_ptr<Database> db) {
    const std::scoped_lock lock(readers_mutex_);
    if (readers_.size() < kIdleReaders) readers_.push_back(std::move(db));
  }

  const Options options_;
  Fd marker_file_;
  std::once_flag damage_found_;
  Error damage_;

  std::mutex writer_mutex_;
  std::unique_ptr<Database> writer_;
  // After the writer, so that they close first and leave it to fold the log in.
  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Database>> readers_;
};

}  // namespace

Result<std::unique_ptr<Store>> Open(const Options& options) {
  auto store = std::make_unique<SqliteStore>(options);
  MUSTER_TRY(store->Open());
  return store;
}

}  // namespace muster::store::sqlite
