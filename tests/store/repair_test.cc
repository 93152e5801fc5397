#include "store/sqlite/repair.h"

#include "store/loading.h"
#include "store/sqlite/schema.h"
#include "store/sqlite_fixture.h"

namespace muster::store::sqlite {
namespace {

TEST_F(SqliteTest, ATornTailLosesNothing) {
  for (int job = 1; job <= 20; ++job) Commit(FinishedJob(job, 1));
  const fs::path copy = CopyAsCrashed();
  Zero(LogPath(copy), fs::file_size(LogPath(copy)));
  EXPECT_EQ(Open({.path = copy}).value()->ScanJobs({.limit = 100}).value().size(), 20);
}

TEST_F(SqliteTest, DamageInTheMiddleOfTheLogIsReportedEveryTimeUntilItIsRepaired) {
  for (int job = 1; job <= 20; ++job) Commit(FinishedJob(job, 1));
  const fs::path copy = CopyAsCrashed();
  const std::uint64_t frame = 32 + (120 * (24 + kPageBytes));
  Zero(LogPath(copy), frame + 10);
  for (int tries = 0; tries < 2; ++tries) {
    const Error error = Open({.path = copy}).error();
    EXPECT_EQ(error.code, Code::kDamaged);
    EXPECT_TRUE(error.message.contains(
        fmt::format("crashed.db-wal is damaged or missing from offset {}:", frame)))
        << error.message;
  }

  const Salvage salvage = Repair({.path = copy}, scratch_ / "originals").value();
  EXPECT_GT(salvage.jobs_kept, 0);
  EXPECT_EQ(salvage.jobs_kept + salvage.jobs_lost, 20);
  EXPECT_EQ(salvage.commits_lost, salvage.jobs_lost);
  EXPECT_TRUE(fs::exists(scratch_ / "originals/crashed.db-wal"));
  EXPECT_EQ(Open({.path = copy}).value()->ReadCounters()->next_job, JobId{21});
}

TEST_F(SqliteTest, DamageToAnyPageIsMetOrHarmlessAndRepairKeepsTheRest) {
  for (int job = 1; job <= 10; ++job) Commit(FinishedJob(job, 3, 3000));
  Close();
  const auto read_all = [](const fs::path& path) -> Result<std::uint64_t> {
    MUSTER_ASSIGN(const auto store, Open({.path = path}));
    MUSTER_ASSIGN(const std::vector<JobRow> jobs, store->ScanJobs({.limit = 100}));
    for (const JobRow& job : jobs) {
      MUSTER_TRY(LoadJob(*store, job.record.id));
      MUSTER_ASSIGN(const InputChunk chunk, store->ReadInputs(job.record.id, 0));
      EXPECT_TRUE(chunk.inputs == std::vector(3, std::string(3000, 'i')));
    }
    return jobs.size();
  };
  int partly_saved = 0;
  for (std::uint64_t offset = 0; offset < fs::file_size(path_); offset += kPageBytes) {
    const Scratch place;
    const fs::path copy = place / "muster.db";
    fs::copy_file(path_, copy);
    fs::copy_file(MarkerPath(path_), MarkerPath(copy));
    Zero(copy, offset, kPageBytes);
    const Result<std::uint64_t> before = read_all(copy);
    EXPECT_TRUE(before ? *before == 10 : before.error().message.contains("muster repair"))
        << offset;

    const Result<Salvage> salvage = Repair({.path = copy}, place / "originals");
    if (!salvage) {
      EXPECT_TRUE(salvage.error().message.contains("nothing was changed")) << offset;
      EXPECT_FALSE(before || fs::exists(place / "originals")) << offset;
      continue;
    }
    EXPECT_GT(salvage->jobs_kept, 0) << offset;
    EXPECT_EQ(salvage->jobs_kept + salvage->jobs_lost, 10) << offset;
    EXPECT_EQ(read_all(copy), salvage->jobs_kept) << offset;
    if (salvage->jobs_kept == 9) ++partly_saved;
  }
  EXPECT_GT(partly_saved, 0);
}

TEST_F(SqliteTest, RepairLeavesASoundStoreAlone) {
  Commit(FinishedJob(1, 1));
  Close();
  EXPECT_FALSE(Repair({.path = path_}, scratch_ / "originals")->was_damaged);
  EXPECT_FALSE(fs::exists(scratch_ / "originals"));
}

TEST_F(SqliteTest, RepairKeepsEverythingOfEveryPartitionPastADamagedHeader) {
  const TokenRow token{.id = "t", .user = "ann"};
  const core::TreeRecord tree{.config = TreeWith("root.a", 1).config, .revision = 1};
  ASSERT_TRUE(catalog_->AddToken(token));
  ASSERT_TRUE(catalog_->WantTrees({{"gpu", TreeWith("root.b", 2)}}));
  Commit(Consuming(1, "root.a", "ann", {}));
  Writes parked = UnfinishedJob(1, core::Phase::kParked, "root.a");
  parked.changes.tree = tree;
  parked.changes.cordons = std::vector<core::Cordon>{{.labels = {{"rack", "r1"}}}};
  parked.changes.deployments = {{.name = "d", .ramp = {.current = "v1"}}};
  parked.changes.versions = {{.target = {"d", ""}}, {.target = {"d", "v1"}, .was_used = true}};
  parked.changes.queues = {
      {.name = "root.a", .path = "root.preserved.a", .parked_jobs = 1, .parked_tasks = 1}};
  std::unique_ptr<Store> gpu = catalog_->OpenPartition("gpu");
  ASSERT_TRUE(gpu->Commit(gpu->TakeOver().value(), parked));

  // The magic, the application's id, the whole header, the whole page.
  for (const auto& [offset, size] : {std::pair(0, 16), {68, 4}, {0, 100}, {0, int{kPageBytes}}}) {
    SCOPED_TRACE(size);
    gpu.reset();
    Close();
    Zero(path_, offset, size);
    const Result<Salvage> salvage = Repair({.path = path_}, scratch_ / "originals");
    ASSERT_TRUE(salvage) << salvage.error().message;
    EXPECT_TRUE(salvage->was_damaged);
    EXPECT_EQ(salvage->jobs_kept, 2);
    EXPECT_EQ(salvage->jobs_lost + salvage->commits_lost + salvage->remarks.size(), 0);

    Reopen();
    gpu = catalog_->OpenPartition("gpu");
    const core::Snapshot snapshot = LoadSnapshot(*gpu).value();
    EXPECT_EQ(snapshot.tree, tree);
    EXPECT_EQ(snapshot.cordons, parked.changes.cordons);
    EXPECT_EQ(snapshot.deployments, parked.changes.deployments);
    EXPECT_EQ(snapshot.versions, parked.changes.versions);
    EXPECT_EQ(snapshot.queues,
              (std::vector<core::QueueRecord>{{.name = "root.a", .path = "root.preserved.a"}}));
    EXPECT_EQ(snapshot.live_jobs.at(0).record.queue, "root.preserved.a");
    EXPECT_EQ(gpu->ReadWantedTree().value(), TreeWith("root.b", 2));
    EXPECT_EQ(catalog_->ReadTokens().value(), std::vector{token});
    EXPECT_EQ(store_->ReadUsage({}).value().at(0).attempts, 1);
  }
}

TEST_F(SqliteTest, RepairClosesAPartitionWhoseTreesAreLost) {
  Commit(FinishedJob(1, 1));
  ASSERT_TRUE(catalog_->WantTrees({{kDefaultPartition, TreeWith("root.a", 1)}}));
  Commit(
      {.changes = {.counters = {.next_job = JobId{2}}, .tree = core::TreeRecord{.revision = 1}}});
  Close();
  Database(path_).RunScript("UPDATE trees SET body = 'wrong'");
  EXPECT_TRUE(
      Repair({.path = path_}, scratch_ / "originals")->remarks.at(0).contains("queue apply"));
  Reopen();
  EXPECT_EQ(store_->ReadTree()->config, core::ClosedTree());
}

TEST_F(SqliteTest, ADamagedDeploymentOrVersionIsReportedAndRepairKeepsTheOthers) {
  const core::DeploymentRecord deployment{.name = "b", .ramp = {.current = "v1"}};
  const core::VersionRecord version{.target = {"b", "v1"}};
  Commit({.changes = {.deployments = {{.name = "a"}, deployment},
                      .versions = {{.target = {"b", ""}}, version}}});
  Close();
  Database(path_).RunScript(
      "UPDATE deployments SET body = 'wrong' WHERE name = 'a';"
      "UPDATE versions SET body = 'wrong' WHERE name = ''");
  Reopen();
  EXPECT_EQ(store_->ReadDeployments().error().code, Code::kDamaged);
  EXPECT_EQ(store_->ReadVersions().error().code, Code::kDamaged);

  Close();
  const Salvage salvage = Repair({.path = path_}, scratch_ / "originals").value();
  ASSERT_EQ(salvage.remarks.size(), 2);
  for (const std::string& remark : salvage.remarks) EXPECT_TRUE(remark.contains("rollout status"));
  Reopen();
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.deployments, std::vector{deployment});
  EXPECT_EQ(snapshot.versions, std::vector{version});
}

TEST_F(SqliteTest, ADamagedFleetOrMemberIsReportedAndRepairKeepsTheOthers) {
  const core::FleetRecord fleet{.name = "b", .policy = {.size = 2}};
  const core::MemberRecord member{.name = "b-2", .fleet = "b"};
  Commit({.changes = {.fleets = {{.name = "a"}, fleet}, .members = {{.name = "b-1"}, member}}});
  Close();
  Database(path_).RunScript(
      "UPDATE fleets SET body = 'wrong' WHERE name = 'a';"
      "UPDATE members SET body = 'wrong' WHERE name = 'b-1'");
  Reopen();
  EXPECT_EQ(store_->ReadFleets().error().code, Code::kDamaged);
  EXPECT_EQ(store_->ReadMembers().error().code, Code::kDamaged);

  Close();
  const Salvage salvage = Repair({.path = path_}, scratch_ / "originals").value();
  ASSERT_EQ(salvage.remarks.size(), 2);
  for (const std::string& remark : salvage.remarks) EXPECT_TRUE(remark.contains("a fleet may"));
  Reopen();
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.fleets, std::vector{fleet});
  EXPECT_EQ(snapshot.members, std::vector{member});
}

TEST_F(SqliteTest, APartitionThatWasLostWholeDoesNotUseItsIdsAgain) {
  Commit(FinishedJob(1, 1));
  const std::uint64_t end_of_log = fs::file_size(LogPath(path_));
  ASSERT_TRUE(catalog_->WantTrees({{"gpu", TreeWith("root.a", 1)}}));
  const std::unique_ptr<Store> lost = catalog_->OpenPartition("gpu");
  ASSERT_TRUE(lost->Commit(lost->TakeOver().value(), FinishedJob(5, 1)));
  const fs::path copy = CopyAsCrashed();
  fs::resize_file(LogPath(copy), end_of_log);
  EXPECT_EQ(Open({.path = copy}).error().code, Code::kDamaged);

  EXPECT_EQ(Repair({.path = copy}, scratch_ / "originals")->commits_lost, 2);
  const std::unique_ptr<Store> anew = OpenCatalog({.path = copy}).value()->OpenPartition("gpu");
  ASSERT_TRUE(anew->TakeOver());
  EXPECT_GT(anew->ReadCounters()->next_job, JobId{5});
}

TEST_F(SqliteTest, RepairChangesNothingIfNothingCanBeRead) {
  Commit(FinishedJob(1, 1));
  Close();
  for (const std::string& contents : {std::string(fs::file_size(path_), 'x'), std::string()}) {
    ASSERT_TRUE(ReplaceFile(path_, contents));
    EXPECT_EQ(Repair({.path = path_}, scratch_ / "originals").error().code, Code::kDamaged);
    EXPECT_EQ(ReadFile(path_), contents);
  }
}

TEST_F(SqliteTest, AMissingDatabaseIsNamedAndItsLogIsLeftAlone) {
  Commit(FinishedJob(1, 1));
  const fs::path copy = CopyAsCrashed();
  fs::remove(copy);
  EXPECT_TRUE(Open({.path = copy}).error().message.contains("crashed.db is missing"));
  EXPECT_TRUE(fs::exists(LogPath(copy)) && !fs::exists(copy));
}

}  // namespace
}  // namespace muster::store::sqlite
