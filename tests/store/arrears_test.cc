#include <random>

#include <gtest/gtest.h>

#include "store/loading.h"
#include "store/postgres/postgres_store.h"
#include "store/sql/copying.h"
#include "store/sqlite/repair.h"
#include "store/sqlite_fixture.h"
#include "support/scratch_postgres.h"

namespace muster::store::sqlite {
namespace {

using core::Phase;
using core::TaskEvent;

// Draws commits, and knows what a store must then say.
class Model {
 public:
  explicit Model(unsigned seed) : random_(seed) {}

  Writes Next() {
    Writes writes;
    for (auto& [id, job] : jobs_) {
      if (OneIn(6)) Advance(job, writes);
    }
    while (OneIn(2)) Submit(writes);
    const std::string worker = fmt::format("w{}", random_() % 3);
    if (OneIn(3) && workers_.erase(worker) > 0) writes.changes.forgotten_workers = {worker};
    if (OneIn(2)) {
      writes.changes.workers = {
          {.profile = core::WorkerProfile{.name = worker, .incarnation = random_()}}};
      workers_[worker] = writes.changes.workers[0].profile->incarnation;
    }
    writes.changes.counters.next_job = JobId{jobs_.size() + 1};
    return writes;
  }

  // These settle nothing, and so are asked first.
  void CheckKeys(Store& store) const {
    for (const auto& [id, job] : jobs_)
      ASSERT_EQ(store.FindByRepeatKey("u", job.info.RepeatKey()).value(), id);
    for (const char* absent : {"key:", "request:5x", "zzz"})
      ASSERT_EQ(store.FindByRepeatKey("u", absent).value(), std::nullopt);
  }

  void Check(Store& store) const {
    CheckKeys(store);
    for (const auto& [id, job] : jobs_) CheckJob(store, job);
    std::map<std::string, std::uint64_t> workers;
    for (const std::vector<core::WorkerRecord> stored = store.ReadWorkers().value();
         const auto& worker : stored)
      workers[worker.profile->name] = worker.profile->incarnation;
    EXPECT_EQ(workers, workers_);
    const std::vector<UsageRow> usage = store.ReadUsage({}).value();
    EXPECT_EQ(usage.empty() ? 0 : usage[0].attempts, attempts_);
  }

 private:
  struct Job {
    core::JobRecord record;
    JobInfo info;
    core::GroupRecord group;
    Spec spec;
    std::vector<std::string> inputs;
    std::vector<TaskEvent> events;
  };

  bool OneIn(unsigned count) { return random_() % count == 0; }
  // Too large for a job's own row, now and then.
  std::string Text() {
    return std::string(OneIn(5) ? 1500 : 3, static_cast<char>('a' + (random_() % 26)));
  }

  void Submit(Writes& writes) {
    const JobId id{jobs_.size() + 1};
    const std::uint32_t tasks = OneIn(4) ? 2 : 1;
    Job& job = jobs_[id];
    job = {.record = {.id = id, .owner = {.user = "u"}, .queue = "root.a", .tasks = tasks},
           .info = {.user = "u", .request_id = std::to_string(random_())},
           .group = {.job = id, .count = tasks},
           .spec = {.argv = {Text()}, .has_inputs = true, .upload = OneIn(8) ? "tree" : ""},
           .inputs = std::vector(tasks, Text())};
    writes.new_jobs[id] = {.info = job.info, .specs = {{0, job.spec}}};
    writes.inputs.push_back(std::make_shared<const InputChunk>(id, 0, job.inputs));
    writes.changes.groups.push_back(job.group);
    if (OneIn(4)) {
      Advance(job, writes);
    } else {
      writes.changes.jobs.push_back({.record = job.record});
    }
  }

  void Advance(Job& job, Writes& writes) {
    core::JobChange change;
    while (OneIn(2))
      change.events.push_back(job.events.emplace_back(TaskEvent{.outcome = {.message = Text()}}));
    attempts_ += change.consumed.attempts = std::ssize(change.events);
    job.record.events = job.events.size();
    job.record.phase = OneIn(2) ? Phase::kDone : Phase::kLive;
    change.record = job.record;
    writes.changes.jobs.push_back(std::move(change));
    if (!OneIn(3)) return;
    ++job.group.policy.retries;
    writes.changes.groups.push_back(job.group);
  }

  static void CheckJob(Store& store, const Job& job) {
    const JobId id = job.record.id;
    ASSERT_EQ(store.FindJob(id).value().value().record, job.record);
    ASSERT_EQ(store.ReadGroups(id).value(), std::vector{job.group});
    ASSERT_EQ(store.ReadGroup(id, 0).value().spec, job.spec);
    ASSERT_EQ(store.ReadInputs(id, 0).value().inputs, job.inputs);
    for (std::size_t from = 0; from <= job.events.size(); ++from) {
      std::vector<TaskEvent> seen(job.events.begin(), job.events.begin() + static_cast<int>(from));
      const auto collect = [&](std::uint64_t ordinal, const TaskEvent& event) {
        EXPECT_EQ(ordinal, seen.size());
        seen.push_back(event);
        return true;
      };
      ASSERT_TRUE(from == 0 ? store.VisitEventsOf(id, core::Only(0), collect)
                            : store.VisitEvents(id, from, collect));
      ASSERT_EQ(seen, job.events);
    }
  }

  std::mt19937 random_;
  std::map<JobId, Job> jobs_;
  std::map<std::string, std::uint64_t> workers_;
  std::int64_t attempts_ = 0;
};

class ArrearsTest : public SqliteTest {
 protected:
  std::int64_t Owed() {
    return catalog_->pool()
        .Read([](sql::Database& db) { return db.QueryInteger("SELECT count(*) FROM arrears"); })
        .value();
  }
  // Until at least so many are in arrears.
  void FallBehind(Model& model, std::int64_t commits) {
    while (Owed() < commits) Commit(model.Next());
  }
};

TEST_F(ArrearsTest, NoReaderCanTellThatCommitsWereInArrears) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    Close();
    for (const fs::path& file : {path_, MarkerPath(path_)}) fs::remove(file);
    Reopen();
    Model model(seed);
    for (const std::int64_t commits : {1, 12}) {
      FallBehind(model, commits);
      model.CheckKeys(*store_);
      ASSERT_EQ(Owed(), commits);
      if (seed % 4 == 1) Reopen();
      model.Check(seed % 4 == 2 ? *catalog_->OpenPartition(kDefaultPartition) : *store_);
      ASSERT_EQ(Owed(), 0) << seed;
    }
  }
}

TEST_F(ArrearsTest, TheyOutlastACrashARepairAndAMoveToPostgres) {
  Model model(1);
  FallBehind(model, 20);
  const fs::path crashed = CopyAsCrashed();
  EXPECT_FALSE(Repair({.path = crashed}, scratch_ / "originals").value().was_damaged);
  const std::unique_ptr<Store> heir = Open({.path = crashed}).value();
  ASSERT_TRUE(heir->TakeOver());
  model.Check(*heir);

  const ScratchPostgres postgres;
  const auto shared = postgres::OpenCatalog({.url = postgres.url()}).value();
  sql::Copy(catalog_->pool(), shared->pool(), {}).value();
  const std::unique_ptr<Store> moved = shared->OpenPartition(kDefaultPartition);
  const Epoch epoch = moved->TakeOver().value();
  for (int i = 0; i < 20; ++i) moved->Commit(epoch, model.Next()).value();
  model.Check(*moved);
}

TEST_F(ArrearsTest, TheyAreBoundedAndAReadSendsTheNextCommitsToTheTables) {
  std::int64_t most = 0;
  for (std::uint64_t job = 1; job <= 600; ++job) {
    Commit(FinishedJob(job, 1));
    most = std::max(most, Owed());
  }
  EXPECT_EQ(most, 512);
  Commit(FinishedJob(601, 1000, 100));
  EXPECT_EQ(Owed(), 0);
  ASSERT_TRUE(store_->FindJob(JobId{1}));
  Commit(FinishedJob(602, 1));
  EXPECT_EQ(Owed(), 0);
}

TEST_F(ArrearsTest, ADraftThatBecameAJobInArrearsIsNoDraftToTheNextOwner) {
  Commit({.new_drafts = {JobId{100}}});
  for (std::uint64_t job = 1; Owed() == 0; ++job) Commit(FinishedJob(job, 1));
  Commit(FinishedJob(100, 1));
  Reopen();
  EXPECT_TRUE(store_->FindJob(JobId{100}).value());
}

TEST_F(ArrearsTest, DamageIsNamedAndARepairLosesOnlyThatCommit) {
  std::uint64_t jobs = 0;
  while (Owed() < 3) Commit(FinishedJob(++jobs, 1));
  Close();
  Database(path_).RunScript("UPDATE arrears SET body = zeroblob(40) WHERE rowid = 2");
  EXPECT_EQ(Open({.path = path_}).value()->TakeOver().error().code, Code::kDamaged);
  const Salvage salvage = Repair({.path = path_}, scratch_ / "originals").value();
  EXPECT_EQ(salvage.commits_lost, 1);
  EXPECT_EQ(salvage.jobs_kept, jobs - 1);
}

}  // namespace
}  // namespace muster::store::sqlite
