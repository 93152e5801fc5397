#include "store/loading.h"
#include "store/sqlite_fixture.h"

namespace muster::store::sqlite {
namespace {

using namespace std::chrono_literals;
using core::Phase;
using core::TaskEvent;

TEST_F(SqliteTest, FindsEventsByCursorAndByTask) {
  Commit(FinishedJob(1, 1000));
  std::vector<std::pair<std::uint64_t, TaskIndex>> seen;
  const auto collect = [&](std::uint64_t ordinal, const TaskEvent& event) {
    seen.emplace_back(ordinal, event.first);
    return true;
  };
  ASSERT_TRUE(store_->VisitEvents(JobId{1}, 998, collect));
  ASSERT_TRUE(store_->VisitEventsOf(JobId{1}, {.first = 255, .end = 257}, collect));
  EXPECT_EQ(seen, (decltype(seen){{998, 1}, {999, 0}, {743, 256}, {744, 255}}));
}

TEST_F(SqliteTest, ANameMeansTheUsersNewestJob) {
  Commit(FinishedJob(1, 1));
  Commit(FinishedJob(2, 1));
  EXPECT_EQ(store_->FindByName("u", "it's \"named\"; --").value(), JobId{2});
  EXPECT_EQ(store_->FindByName("other", "it's \"named\"; --").value(), std::nullopt);
}

TEST_F(SqliteTest, AnExpiredJobVanishesAtOnceAndIsPurgedInSlices) {
  Commit(FinishedJob(1, 100'000));
  Commit(FinishedJob(2, 1));
  const auto expire = [&](JobId id) {
    Commit({.changes = {.jobs = {{.record = {.id = id, .phase = Phase::kExpired}}}}});
  };
  expire(JobId{1});
  EXPECT_FALSE(store_->FindJob(JobId{1}).value());
  EXPECT_TRUE(store_->IsBlobUsed(kDigest).value());
  int slices = 0;
  for (; !store_->ExpiredJobs(10).value().empty(); ++slices) {
    ASSERT_TRUE(store_->Purge({JobId{1}}));
    Reopen();
    EXPECT_TRUE(store_->LiveJobs().value().empty());
  }
  EXPECT_GT(slices, 1);
  EXPECT_LT(fs::file_size(path_), 100'000);
  expire(JobId{2});
  EXPECT_FALSE(store_->IsBlobUsed(kDigest).value());
}

TEST_F(SqliteTest, ANewOwnerDropsTheDraftsOfTheOld) {
  Commit({.new_drafts = {JobId{1}}});
  EXPECT_TRUE(store_->ExpiredJobs(10).value().empty());
  Reopen();
  EXPECT_EQ(store_->ExpiredJobs(10).value(), std::vector{JobId{1}});
}

TEST_F(SqliteTest, RefusesANewerFormatAndAnotherProgramsDatabase) {
  Close();
  Database(path_).RunScript("PRAGMA user_version = 2");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("use a newer Muster"));
  Database(path_).RunScript("PRAGMA application_id = 0");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("is not a Muster store"));
}

TEST_F(SqliteTest, UnfinishedJobsFollowTheirLeafWithoutBeingRewritten) {
  Commit(UnfinishedJob(1, Phase::kLive, "root.a"));
  Commit(UnfinishedJob(2, Phase::kParked, "root.a"));
  Commit(Consuming(3, "root.a", "u", {}));
  const core::QueueRecord moved{
      .name = "root.a", .path = "root.preserved.a", .shielded_below = AttemptId{7}};
  Commit({.changes = {.queues = {moved}}});

  EXPECT_EQ(store_->FindJob(JobId{2}).value()->record.queue, moved.path);
  EXPECT_EQ(store_->FindJob(JobId{3}).value()->record.queue, "root.a");
  for (const bool newest_first : {false, true}) {
    const auto jobs = store_->ScanJobs({.newest_first = newest_first, .limit = 9}).value();
    ASSERT_EQ(jobs.size(), 3);
    for (const JobRow& job : jobs) {
      EXPECT_EQ(job.record.queue, job.record.phase == Phase::kDone ? "root.a" : moved.path);
    }
  }
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.queues, std::vector{moved});
  EXPECT_EQ(snapshot.live_jobs.at(0).record.queue, moved.path);

  Commit({.changes = {.queues = {{.name = "root.a", .path = "root.a"}}}});
  EXPECT_TRUE(store_->ReadQueues().value().empty());
}

TEST_F(SqliteTest, AParkedJobIsFoundInTheLeafThatItWasMovedTo) {
  Commit(UnfinishedJob(1, Phase::kParked, "root.a"));
  Commit({.changes = {.jobs = UnfinishedJob(1, Phase::kParked, "root.b").changes.jobs}});
  const auto parked = [&](const std::string& leaf) {
    return store_->ParkedJobs({.queue = leaf, .from = core::kFirstRank, .count = 9}).value().size();
  };
  EXPECT_EQ(parked("root.a"), 0);
  EXPECT_EQ(parked("root.b"), 1);
}

TEST_F(SqliteTest, TheTreeInForceIsApartFromTheOneThatIsWanted) {
  EXPECT_EQ(store_->ReadTree().value(), core::TreeRecord());
  EXPECT_EQ(store_->ReadWantedTree().value(), std::nullopt);
  const core::TreeRecord in_force{.config = TreeWith("root.a", 1).config, .revision = 1};
  Commit({.changes = {.tree = in_force}});
  ASSERT_TRUE(catalog_->WantTrees({{kDefaultPartition, TreeWith("root.b", 2)}}));
  Reopen();
  EXPECT_EQ(LoadSnapshot(*store_).value().tree, in_force);
  EXPECT_EQ(store_->ReadWantedTree().value(), TreeWith("root.b", 2));
}

TEST_F(SqliteTest, PartitionsOnOneFileShareOnlyTheirBlobs) {
  ASSERT_TRUE(catalog_->WantTrees({{"gpu", TreeWith("root.a", 1)}}));
  EXPECT_EQ(catalog_->ListPartitions().value(), (std::vector<std::string>{"default", "gpu"}));
  const std::unique_ptr<Store> gpu = catalog_->OpenPartition("gpu");
  const Epoch epoch = gpu->TakeOver().value();
  Commit(UnfinishedJob(1, Phase::kLive, "root.a"));
  ASSERT_TRUE(gpu->Commit(epoch, Consuming(1, "root.b", "u", {})));
  ASSERT_TRUE(
      gpu->Commit(epoch, {.changes = {.counters = {.next_job = JobId{9}},
                                      .queues = {{.name = "root.a", .path = "root.elsewhere"}}}}));

  EXPECT_EQ(store_->FindJob(JobId{1}).value()->record.queue, "root.a");
  EXPECT_EQ(store_->ScanJobs({.limit = 9}).value().at(0).record.queue, "root.a");
  EXPECT_EQ(gpu->FindJob(JobId{1}).value()->record.queue, "root.b");
  EXPECT_EQ(store_->ReadCounters()->next_job, JobId{2});
  EXPECT_EQ(store_->ReadWantedTree().value(), std::nullopt);
  EXPECT_TRUE(store_->ReadUsage({}).value().empty());
  EXPECT_TRUE(store_->IsBlobUsed(kDigest).value());
  EXPECT_EQ(ReadMarker(path_).batch, 4);

  ASSERT_TRUE(gpu->TakeOver());
  EXPECT_EQ(gpu->Commit(epoch, {}).error().code, Code::kConflict);
  Commit(FinishedJob(2, 1));
}

TEST_F(SqliteTest, DeploymentsAndVersionsComeBackInOrderAndOnlyInTheirPartition) {
  const std::vector<core::DeploymentRecord> deployments = {
      {.name = "B"}, {.name = "a", .revision = 2}, {.name = "é"}};
  const std::vector<core::VersionRecord> versions = {{.target = {"B", "z"}},
                                                     {.target = {"a", ""}, .was_used = true},
                                                     {.target = {"a", "v10"}},
                                                     {.target = {"a", "v9"}}};
  Commit({.changes = {.deployments = {{.name = "a"}}, .versions = {{.target = {"a", ""}}}}});
  Commit({.changes = {.deployments = {deployments.rbegin(), deployments.rend()},
                      .versions = {versions.rbegin(), versions.rend()}}});
  Reopen();
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.deployments, deployments);
  EXPECT_EQ(snapshot.versions, versions);
  const std::unique_ptr<Store> gpu = catalog_->OpenPartition("gpu");
  EXPECT_TRUE(gpu->ReadDeployments().value().empty() && gpu->ReadVersions().value().empty());
}

TEST_F(SqliteTest, WhatIsForgottenGoesBeforeWhatIsWritten) {
  Commit({.changes = {.deployments = {{.name = "a"}, {.name = "b"}, {.name = "c"}},
                      .versions = {{.target = {"a", "v1"}},
                                   {.target = {"a", "v2"}},
                                   {.target = {"a", "v3"}},
                                   {.target = {"b", "v1"}},
                                   {.target = {"c", "v1"}}}}});
  const core::DeploymentRecord anew{.name = "c", .revision = 1};
  const core::VersionRecord returned{.target = {"a", "v2"}, .was_used = true};
  Commit({.changes = {.deployments = {anew},
                      .versions = {returned},
                      .forgotten_deployments = {"b", "c"},
                      .forgotten_versions = {{"a", "v1"}, {"a", "v2"}}}});
  EXPECT_EQ(store_->ReadDeployments().value(),
            (std::vector<core::DeploymentRecord>{{.name = "a"}, anew}));
  EXPECT_EQ(store_->ReadVersions().value(),
            (std::vector<core::VersionRecord>{returned, {.target = {"a", "v3"}}}));
}

TEST_F(SqliteTest, FleetsAndMembersAreReplacedForgottenAndKeptInOrderInTheirPartition) {
  const std::vector<core::FleetRecord> fleets = {{.name = "a", .size_by_hand = 2}, {.name = "b"}};
  const std::vector<core::MemberRecord> members = {{.name = "a-10", .fleet = "a"},
                                                   {.name = "a-9", .fleet = "a", .node = "n"}};
  Commit({.changes = {.fleets = {{.name = "c"}, fleets[1], {.name = "a"}},
                      .members = {{.name = "c-1"}, {.name = "a-9"}, members[0]}}});
  Commit({.changes = {.fleets = {fleets[0]},
                      .members = {members[1]},
                      .forgotten_fleets = {"c"},
                      .forgotten_members = {"c-1"}}});
  Reopen();
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.fleets, fleets);
  EXPECT_EQ(snapshot.members, members);
  const std::unique_ptr<Store> gpu = catalog_->OpenPartition("gpu");
  EXPECT_TRUE(gpu->ReadFleets().value().empty() && gpu->ReadMembers().value().empty());
}

TEST_F(SqliteTest, OnlyKeysThatNeedLinesAreHashedAtALoad) {
  Commit(RoutedJob(1, "{task}/{line}", {{"a", "{task}"}, {"c"}}));
  Commit(RoutedJob(2, "{task}", {{"a"}}));
  EXPECT_EQ(LoadJob(*store_, JobId{1}).value().key_hashes,
            (std::vector{core::HashOf("5/a"), core::HashOf("6/{task}"), core::HashOf("7/c")}));
  EXPECT_TRUE(LoadJob(*store_, JobId{2}).value().key_hashes.empty());
}

TEST_F(SqliteTest, AJobThatLacksTheLinesOfItsKeysIsDamaged) {
  Writes writes = RoutedJob(1, "{line}", {{"a"}, {"b"}, {"c"}});
  writes.inputs.erase(writes.inputs.begin() + 1);
  Commit(writes);
  EXPECT_EQ(LoadJob(*store_, JobId{1}).error().code, Code::kDamaged);
}

TEST_F(SqliteTest, TokensComeBackOldestFirst) {
  for (const char* id : {"c", "b", "a"}) ASSERT_TRUE(catalog_->AddToken({.id = id}));
  ASSERT_TRUE(catalog_->RemoveToken("b"));
  Reopen();
  EXPECT_EQ(catalog_->ReadTokens().value(), (std::vector<TokenRow>{{.id = "c"}, {.id = "a"}}));
}

TEST_F(SqliteTest, UsageIsSummedByMinuteQueueAndUserAndOutlivesItsJobs) {
  const WallTime noon(std::chrono::days(20'000) + 12h);
  Writes both = Consuming(1, "root.a", "ann", noon);
  both.changes.jobs.push_back(Consuming(2, "root.a", "ann", noon + 59s).changes.jobs[0]);
  Commit(both);
  Commit(Consuming(3, "root.a", "bob", noon + 1min));
  Commit(Consuming(4, "root.b", "ann", noon + 1min));
  Commit({.changes = {.jobs = {{.record = {.id = JobId{1}, .phase = Phase::kExpired}}}}});
  ASSERT_TRUE(store_->Purge({JobId{1}}));

  using Sums = std::vector<UsageRow>;
  EXPECT_EQ(store_->ReadUsage({.since = noon + 30s}).value(), (Sums{{"", "", 4, 4, 8, 12, 16}}));
  EXPECT_EQ(store_->ReadUsage({.since = noon, .by_user = true}).value(),
            (Sums{{"", "ann", 3, 3, 6, 9, 12}, {"", "bob", 1, 1, 2, 3, 4}}));
  EXPECT_EQ(store_->ReadUsage({.since = noon + 1min, .by_queue = true, .by_user = true}).value(),
            (Sums{{"root.a", "bob", 1, 1, 2, 3, 4}, {"root.b", "ann", 1, 1, 2, 3, 4}}));
}

TEST_F(SqliteTest, FoldingUsageIntoDaysKeepsEveryTotal) {
  const WallTime midnight(std::chrono::days(20'000));
  Writes writes;
  for (int minute = -1000; minute < 10; ++minute) {
    writes.changes.jobs.push_back(
        Consuming(2000 + minute, "root.a", "ann", midnight + std::chrono::minutes(minute))
            .changes.jobs[0]);
  }
  Commit(writes);
  const auto attempts_since = [&](WallTime time) {
    return store_->ReadUsage({.since = time}).value().at(0).attempts;
  };
  int slices = 0;
  for (; store_->FoldUsageBefore(midnight + 1h).value(); ++slices)
    EXPECT_EQ(attempts_since({}), 1010);
  EXPECT_GT(slices, 1);
  EXPECT_EQ(Database(path_).QueryInteger("SELECT count(*) FROM usage"), 11);
  EXPECT_EQ(attempts_since(midnight - 1min), 1010);
  EXPECT_EQ(attempts_since(midnight + 1min), 9);
}

}  // namespace
}  // namespace muster::store::sqlite
