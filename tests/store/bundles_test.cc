#include <random>

#include <gtest/gtest.h>

#include "base/request_id.h"
#include "store/loading.h"
#include "store/postgres/postgres_store.h"
#include "store/recent.h"
#include "store/sql/copying.h"
#include "store/sqlite/repair.h"
#include "store/sqlite/schema.h"
#include "store/sqlite_fixture.h"
#include "support/scratch_postgres.h"

namespace muster::store::sqlite {
namespace {

using namespace std::chrono_literals;

// Quick calls, each a job of its own, and what a store must say of them.
class BundlesTest : public SqliteTest {
 protected:
  static constexpr WallTime kDawn{24h * 20'000};
  struct Call {
    JobRow row;
    std::string input;
    std::vector<core::TaskEvent> events;
  };

  static WallTime TimeOf(JobId id) { return kDawn + (Number(id) * 3ms); }

  Call& Submit(Writes& writes) {
    const JobId id{calls_.size() + 1};
    Call& call = calls_[id] = {
        .row = {.record = {.id = id, .queue = "root.a", .tasks = 1},
                .info = {.user = random_() % 2 == 0 ? "ann" : "bob",
                         .request_id =
                             FirstRequestId(TimeOf(id) - (Number(id) % 2 * (skew_ + 1us)))}},
        .input = std::to_string(random_())};
    if (random_() % 20 == 0) call.row.info.name = "named";
    writes.new_jobs[id] = {.info = call.row.info, .specs = {{0, {.has_inputs = true}}}};
    writes.inputs.push_back(std::make_shared<const InputChunk>(id, 0, std::vector{call.input}));
    writes.changes.groups.push_back({.job = id, .count = 1, .policy = {.handler = "h"}});
    writes.changes.jobs.push_back({.record = call.row.record});
    writes.changes.counters.next_job = JobId{Number(id) + 1};
    return call;
  }

  void Finish(Call& call, Writes& writes) const {
    core::JobRecord& record = call.row.record;
    call.events.push_back({.state = core::TaskState::kFailed, .outcome = {.result = call.input}});
    record.events = call.events.size();
    record.phase = core::Phase::kDone;
    record.finished_at = TimeOf(record.id);
    writes.changes.jobs.push_back({.record = record, .events = {call.events.back()}});
    writes.changes.counters.next_job = JobId{calls_.size() + 1};
  }

  // Most finish in the next commit, and some never.
  void Play(int commits, int calls_each) {
    std::vector<Call*> running;
    for (int commit = 0; commit < commits; ++commit) {
      Writes writes;
      for (Call* call : std::exchange(running, {})) {
        if (random_() % 20 != 0) Finish(*call, writes);
      }
      for (int i = 0; i < calls_each; ++i) running.push_back(&Submit(writes));
      Commit(writes);
    }
  }

  void CheckKeys(Store& store) const {
    for (const auto& [id, call] : calls_) {
      const JobInfo& info = call.row.info;
      ASSERT_EQ(store.FindByRepeatKey(info.user, info.RepeatKey()).value(), id);
      ASSERT_EQ(store.FindByRepeatKey("eve", info.RepeatKey()).value(), std::nullopt);
    }
  }

  void CheckScan(Store& store, bool newest_first) const {
    std::vector<core::JobRecord> scanned;
    for (JobScan scan{.newest_first = newest_first, .limit = 37};;) {
      const std::vector<JobRow> page = store.ScanJobs(scan).value();
      ASSERT_LE(page.size(), scan.limit);
      for (const JobRow& row : page) scanned.push_back(row.record);
      if (page.size() < scan.limit) break;
      scan.after = page.back().record.id;
    }
    if (newest_first) std::ranges::reverse(scanned);
    std::vector<core::JobRecord> all;
    all.reserve(calls_.size());
    for (const auto& [id, call] : calls_) all.push_back(call.row.record);
    ASSERT_TRUE(scanned == all);
  }

  void Check(Store& store) const {
    CheckKeys(store);
    for (const auto& [id, call] : calls_) {
      ASSERT_EQ(store.FindJob(id).value().value().info, call.row.info);
      const core::StoredJob job = LoadJob(store, id).value();
      ASSERT_EQ(job.record, call.row.record);
      ASSERT_EQ(job.groups.at(0).policy.handler, "h");
      ASSERT_TRUE(store.ReadGroup(id, 0).value().spec.has_inputs);
      ASSERT_EQ(store.ReadInputs(id, 0).value().inputs, std::vector{call.input});
      std::vector<core::TaskEvent> events;
      ASSERT_TRUE(store.VisitEvents(id, 0, [&](std::uint64_t, const core::TaskEvent& event) {
        events.push_back(event);
        return true;
      }));
      ASSERT_EQ(events, call.events);
    }
    for (const bool newest_first : {false, true}) CheckScan(store, newest_first);
  }

  std::int64_t Count(const char* sql) {
    return catalog_->pool().Read([&](sql::Database& db) { return db.QueryInteger(sql); }).value();
  }
  std::int64_t Bundles() { return Count("SELECT count(*) FROM bundles"); }

  Duration skew_{0};  // Of every other call.
  std::mt19937 random_{1};
  std::map<JobId, Call> calls_;
};

TEST_F(BundlesTest, NoReaderCanTellThatJobsAreBundled) {
  Play(600, 2);  // Enough for arrears to be settled in part.
  EXPECT_GT(Bundles(), 3);
  EXPECT_GT(Count("SELECT sum(owed_jobs) FROM partitions"), 0);
  CheckKeys(*store_);
  Check(*store_);
  EXPECT_LT(Count("SELECT count(*) FROM jobs"), std::ssize(calls_) / 5);
  Reopen();
  Check(*store_);
}

TEST_F(BundlesTest, AJobThatRunsAgainTakesOnlyItsOwnBundleApart) {
  Play(6, 100);
  Check(*store_);
  const std::int64_t bundles = Bundles();
  Writes unbundled;
  for (auto& [id, call] : calls_) {
    if (call.events.empty()) Finish(call, unbundled);
  }
  Commit(unbundled);
  Check(*store_);
  EXPECT_EQ(Bundles(), bundles);

  Writes again;
  Finish(calls_.at(static_cast<JobId>(Count("SELECT min(last_job) FROM bundles"))), again);
  Commit(again);
  Check(*store_);
  EXPECT_EQ(Bundles(), bundles - 1);
}

TEST_F(BundlesTest, TheyExpireInTimeAndNoSooner) {
  Play(6, 100);
  for (const JobId cut : {JobId{300}, JobId{1000}}) {
    for (std::vector<JobId> due;
         !(due = store_->FinishedBefore(TimeOf(cut), 50).value()).empty();) {
      Writes writes;
      for (const JobId id : due) {
        ASSERT_LT(id, cut);
        core::JobRecord record = calls_.extract(id).mapped().row.record;
        record.phase = core::Phase::kExpired;
        writes.changes.jobs.push_back({.record = record});
      }
      Commit(writes);
      ASSERT_TRUE(store_->Purge(store_->ExpiredJobs(50).value()));
    }
    Check(*store_);
  }
  EXPECT_EQ(Bundles(), 0);
  for (const auto& [id, call] : calls_) EXPECT_TRUE(call.events.empty());
}

TEST_F(BundlesTest, TheyOutlastARepairAndAMoveToPostgres) {
  Play(3, 100);
  Check(*store_);
  ASSERT_GT(Bundles(), 0);
  const fs::path crashed = CopyAsCrashed();
  const Salvage salvage = Repair({.path = crashed}, scratch_ / "originals").value();
  EXPECT_FALSE(salvage.was_damaged);
  EXPECT_EQ(salvage.jobs_kept, calls_.size());

  const ScratchPostgres postgres;
  const auto shared = postgres::OpenCatalog({.url = postgres.url()}).value();
  sql::Copy(catalog_->pool(), shared->pool(), {}).value();
  Check(*shared->OpenPartition(kDefaultPartition));
}

TEST_F(BundlesTest, DamageIsNamedAndARepairLosesOnlyThatBundle) {
  Play(5, 100);
  Check(*store_);
  const auto lost = static_cast<JobId>(Count("SELECT first_job FROM bundles WHERE rowid = 1"));
  Close();
  Database(path_).RunScript("UPDATE bundles SET body = zeroblob(40) WHERE rowid = 1");
  EXPECT_EQ(Open({.path = path_}).value()->FindJob(lost).error().code, Code::kDamaged);
  const Salvage salvage = Repair({.path = path_}, scratch_ / "originals").value();
  EXPECT_EQ(salvage.jobs_lost, 128);
  EXPECT_EQ(salvage.jobs_kept, calls_.size() - 128);
}

TEST_F(BundlesTest, ADamagedOneKeepsNoOtherFromExpiring) {
  Play(5, 100);
  Check(*store_);
  Database(path_).RunScript("UPDATE bundles SET body = zeroblob(40) WHERE rowid = 1");
  for (std::int64_t left = Bundles(); left > 1; --left) {
    ASSERT_TRUE(store_->FinishedBefore(kDawn + 1h, 1000));
    ASSERT_EQ(Bundles(), left - 1);
  }
}

TEST_F(BundlesTest, ARepairNeedsNoneOfTheirIndexes) {
  Play(3, 100);
  Check(*store_);
  Play(3, 100);
  const std::int64_t page =
      Count("SELECT rootpage FROM sqlite_schema WHERE name = 'sqlite_autoindex_bundles_1'");
  Close();
  Zero(path_, (page - 1) * kPageBytes, kPageBytes);
  EXPECT_EQ(Repair({.path = path_}, scratch_ / "originals").value().jobs_lost, 0);
  Reopen();
  Check(*store_);
}

TEST_F(BundlesTest, TheRequestsOfClientsWhoseClocksDifferAreFoundInFewOfThem) {
  skew_ = 300ms;
  Play(30, 100);
  Check(*store_);
  EXPECT_GT(Bundles(), 3);
  EXPECT_EQ(Count("SELECT count(*) FROM bundles a, bundles b WHERE a.rowid != b.rowid AND "
                  "a.first_request < b.last_request AND b.first_request < a.last_request"),
            0);
}

TEST_F(BundlesTest, RequestIdsThatDoNotTellTheTimeKeepTheirRows) {
  for (const std::string& prefix :
       {std::string("mine"), FirstRequestId(kDawn - 1h).substr(0, 26)}) {
    Writes writes;
    std::vector<Call*> running;
    for (int number = 1000; number < 1100; ++number) {
      Call& call = *running.emplace_back(&Submit(writes));
      call.row.info.request_id = prefix + std::to_string(number);
      writes.new_jobs[call.row.record.id].info = call.row.info;
    }
    Commit(std::exchange(writes, {}));
    for (Call* call : running) Finish(*call, writes);
    Commit(writes);
  }
  Check(*store_);
  EXPECT_EQ(Bundles(), 0);
}

TEST_F(BundlesTest, ALoadReadsEveryPageOfLiveJobs) {
  Play(1, 5000);
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  ASSERT_EQ(snapshot.live_jobs.size(), calls_.size());
  for (const core::StoredJob& job : snapshot.live_jobs)
    ASSERT_EQ(job, LoadJob(*store_, job.record.id).value());

  const core::WorkerRecord stray{.profile = core::WorkerProfile{.name = "w"},
                                 .attempts = {{.id = AttemptId{1}, .job = JobId{6000}}}};
  Commit({.changes = {.workers = {stray}}});
  EXPECT_EQ(LoadSnapshot(*store_).error().code, Code::kDamaged);
}

TEST(Recent, AgreesWithAPlainList) {
  std::mt19937 random(1);
  Recent<std::uint64_t> recent;
  std::deque<std::pair<UsersText, std::uint64_t>> model;
  const auto draw = [&] {
    return UsersText{std::to_string(random() % 9), random() % 2 == 0 ? "a" : "b"};
  };
  for (std::uint64_t stamp = 10; stamp < 5000; ++stamp) {
    recent.Put(model.emplace_back(draw(), stamp).first, stamp, stamp);
    if (random() % 4 == 0) {
      const std::uint64_t last = stamp - (random() % 8);
      recent.ForgetUpTo(last);
      std::erase_if(model, [&](const auto& entry) { return entry.second <= last; });
    }
    if (random() % 3 != 0) continue;
    const UsersText key = draw();
    std::optional<std::uint64_t> latest;
    for (const auto& [put, value] : model) latest = put == key ? value : latest;
    ASSERT_EQ(recent.Find(key), latest);
  }
}

}  // namespace
}  // namespace muster::store::sqlite
