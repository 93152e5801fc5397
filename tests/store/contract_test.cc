#include <gtest/gtest.h>

#include "store/loading.h"
#include "store/postgres/postgres_store.h"
#include "store/sample_writes.h"
#include "store/sql/copying.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch_postgres.h"

namespace muster::store {
namespace {

using namespace std::chrono_literals;
using core::Phase;
using core::TaskEvent;

// What every store promises. The parameter names the database.
class StoreContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "PostgreSQL") postgres_.emplace();
    Reopen();
  }

  void Reopen() {
    store_.reset();
    catalog_.reset();
    catalog_ = postgres_ ? postgres::OpenCatalog({.url = postgres_->url()}).value()
                         : OpenFile("muster.db");
    store_ = catalog_->OpenPartition(kDefaultPartition);
    epoch_ = store_->TakeOver().value();
  }
  std::unique_ptr<Catalog> OpenFile(const std::string& name) {
    return sqlite::OpenCatalog({.path = scratch_ / name}).value();
  }
  void Commit(const Writes& writes) { store_->Commit(epoch_, writes).value(); }
  std::int64_t Count(const char* sql) {
    return catalog_->pool().Read([&](sql::Database& db) { return db.QueryInteger(sql); }).value();
  }

  const Scratch scratch_;
  std::optional<ScratchPostgres> postgres_;
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Store> store_;
  Epoch epoch_{};
};

INSTANTIATE_TEST_SUITE_P(Each, StoreContract, testing::Values("SQLite", "PostgreSQL"),
                         [](const auto& each) { return each.param; });

TEST_P(StoreContract, AnOldEpochChangesNothing) {
  Commit(FinishedJob(1, 1));
  Commit({.changes = {.jobs = {{.record = {.id = JobId{1}, .phase = Phase::kExpired}}}}});
  const std::unique_ptr<Store> heir = catalog_->OpenPartition(kDefaultPartition);
  const Epoch next = heir->TakeOver().value();
  EXPECT_GT(next, epoch_);

  EXPECT_EQ(store_->Commit(epoch_, FinishedJob(2, 5000)).error().code, Code::kConflict);
  EXPECT_EQ(store_->Purge({JobId{1}}).error().code, Code::kConflict);
  EXPECT_FALSE(heir->FindJob(JobId{2}).value());
  EXPECT_EQ(heir->ExpiredJobs(9).value(), std::vector{JobId{1}});
  EXPECT_TRUE(heir->Confirm(next));
  EXPECT_TRUE(heir->Commit(next, FinishedJob(2, 1)));
}

TEST_P(StoreContract, AnyBytesAreKeptAsTheyAre) {
  const std::string odd = '\0' + std::string("\xff\\x41 ?1 $1 \"'");
  Writes writes = RoutedJob(1, "", {{odd, ""}});
  writes.new_jobs[JobId{1}].info = {.name = "\\x41 ?1 é", .user = "u"};
  Commit(writes);
  EXPECT_EQ(store_->ReadInputs(JobId{1}, 1).value().inputs, (std::vector<std::string>{odd, ""}));
  EXPECT_EQ(store_->FindByName("u", "\\x41 ?1 é").value(), JobId{1});
  EXPECT_EQ(store_->FindByName("u", "A ?1 é").value(), std::nullopt);
}

TEST_P(StoreContract, TheFirstProposalForASettingStands) {
  EXPECT_EQ(catalog_->ReadSetting("colour").value(), std::nullopt);
  EXPECT_EQ(catalog_->Settle("colour", "red").value(), "red");
  Reopen();
  EXPECT_EQ(catalog_->Settle("colour", "blue").value(), "red");
}

TEST_P(StoreContract, AStaleQueueFileIsRefusedWhole) {
  ASSERT_TRUE(catalog_->WantTrees({{"z", TreeWith("root.a", 2)}}));
  EXPECT_FALSE(catalog_->WantTrees({{"a", TreeWith("root.b", 2)}, {"z", TreeWith("root.b", 2)}}));
  EXPECT_EQ(catalog_->ListPartitions().value(), (std::vector<std::string>{"default", "z"}));
}

TEST_P(StoreContract, ACopyHasEveryRowAndOutranksItsSource) {
  Commit(FinishedJob(1, 100'000));
  Commit(Consuming(2, "root.a", "ann", WallTime(48h)));
  Commit({.changes = {.counters = {.next_job = JobId{4}}, .fleets = {{.name = "f"}}},
          .new_drafts = {JobId{3}}});
  for (const char* id : {"c", "a"}) ASSERT_TRUE(catalog_->AddToken({.id = id}));
  ASSERT_TRUE(catalog_->Settle("colour", "red") && catalog_->Settle("blobs", "theirs"));

  const std::unique_ptr<Catalog> copy = OpenFile("copy.db");
  sql::Copy(catalog_->pool(), copy->pool(), {.skipped_jobs = 10, .next_attempt = AttemptId{77}})
      .value();
  const std::unique_ptr<Store> store = copy->OpenPartition(kDefaultPartition);
  EXPECT_EQ(LoadJob(*store, JobId{1}).value().record, LoadJob(*store_, JobId{1}).value().record);
  EXPECT_EQ(store->ReadInputs(JobId{1}, 9).value().inputs.size(), 100'000);
  EXPECT_EQ(store->ReadUsage({}).value(), store_->ReadUsage({}).value());
  EXPECT_EQ(store->ReadFleets().value(), store_->ReadFleets().value());
  EXPECT_EQ(copy->ReadTokens().value(), catalog_->ReadTokens().value());
  EXPECT_EQ(copy->ReadSetting("colour").value(), "red");
  EXPECT_EQ(copy->ReadSetting("blobs").value(), std::nullopt);
  EXPECT_EQ(store->ReadCounters()->next_job, JobId{14});
  EXPECT_EQ(store->ReadCounters()->next_attempt, AttemptId{77});
  EXPECT_EQ(store->Commit(epoch_, {}).error().code, Code::kConflict);
  EXPECT_EQ(sql::Copy(copy->pool(), catalog_->pool(), {}).error().code, Code::kAlreadyExists);
}

TEST_P(StoreContract, FindsEventsByCursorAndByTask) {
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

TEST_P(StoreContract, ANameMeansTheUsersNewestJob) {
  Commit(FinishedJob(1, 1));
  Commit(FinishedJob(2, 1));
  EXPECT_EQ(store_->FindByName("u", "it's \"named\"; --").value(), JobId{2});
  EXPECT_EQ(store_->FindByName("other", "it's \"named\"; --").value(), std::nullopt);
}

TEST_P(StoreContract, AnExpiredJobVanishesAtOnceAndIsPurgedInSlices) {
  Commit(FinishedJob(1, 100'000));
  Commit(FinishedJob(2, 2));
  const auto expire = [&](JobId id) {
    Commit({.changes = {.jobs = {{.record = {.id = id, .phase = Phase::kExpired}}}}});
  };
  expire(JobId{1});
  EXPECT_FALSE(store_->FindJob(JobId{1}).value());
  EXPECT_EQ(store_->BlobsToPurge({JobId{1}}).value().at(0).digest, kDigest);
  int slices = 0;
  for (; !store_->ExpiredJobs(10).value().empty(); ++slices) {
    ASSERT_TRUE(store_->Purge({JobId{1}}));
    Reopen();
    EXPECT_TRUE(store_->LiveJobs().value().empty());
  }
  EXPECT_GT(slices, 1);
  EXPECT_EQ(Count("SELECT count(*) FROM events"), 1);
  EXPECT_EQ(Count("SELECT count(*) FROM blob_uses"), 1);
  EXPECT_EQ(store_->FindOutput({.job = JobId{2}}).value(), kDigest);
}

TEST_P(StoreContract, ANewOwnerDropsTheDraftsOfTheOld) {
  Commit({.new_drafts = {JobId{1}}});
  EXPECT_TRUE(store_->ExpiredJobs(10).value().empty());
  Reopen();
  EXPECT_EQ(store_->ExpiredJobs(10).value(), std::vector{JobId{1}});
}

TEST_P(StoreContract, UnfinishedJobsFollowTheirLeafWithoutBeingRewritten) {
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
  const auto unfinished =
      store_->ScanJobs({.newest_first = true, .unfinished_only = true, .limit = 9}).value();
  ASSERT_EQ(unfinished.size(), 2);
  EXPECT_EQ(unfinished[0].record.id, JobId{2});
  const core::Snapshot snapshot = LoadSnapshot(*store_).value();
  EXPECT_EQ(snapshot.queues, std::vector{moved});
  EXPECT_EQ(snapshot.live_jobs.at(0).record.queue, moved.path);

  Commit({.changes = {.queues = {{.name = "root.a", .path = "root.a"}}}});
  EXPECT_TRUE(store_->ReadQueues().value().empty());
}

TEST_P(StoreContract, AParkedJobIsFoundInTheLeafThatItWasMovedTo) {
  Commit(UnfinishedJob(1, Phase::kParked, "root.a"));
  Commit({.changes = {.jobs = UnfinishedJob(1, Phase::kParked, "root.b").changes.jobs}});
  const auto parked = [&](const std::string& leaf) {
    return store_->ParkedJobs({.queue = leaf, .from = core::kFirstRank, .count = 9}).value().size();
  };
  EXPECT_EQ(parked("root.a"), 0);
  EXPECT_EQ(parked("root.b"), 1);
}

TEST_P(StoreContract, TheTreeInForceIsApartFromTheOneThatIsWanted) {
  EXPECT_EQ(store_->ReadTree().value(), core::TreeRecord());
  EXPECT_EQ(store_->ReadWantedTree().value(), std::nullopt);
  const core::TreeRecord in_force{.config = TreeWith("root.a", 1).config, .revision = 1};
  Commit({.changes = {.tree = in_force}});
  ASSERT_TRUE(catalog_->WantTrees({{kDefaultPartition, TreeWith("root.b", 2)}}));
  Reopen();
  EXPECT_EQ(LoadSnapshot(*store_).value().tree, in_force);
  EXPECT_EQ(store_->ReadWantedTree().value(), TreeWith("root.b", 2));
}

TEST_P(StoreContract, PartitionsShareNothing) {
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

  ASSERT_TRUE(gpu->TakeOver());
  EXPECT_EQ(gpu->Commit(epoch, {}).error().code, Code::kConflict);
  Commit(FinishedJob(2, 1));
}

TEST_P(StoreContract, DeploymentsAndVersionsComeBackInOrderAndOnlyInTheirPartition) {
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

TEST_P(StoreContract, WhatIsForgottenGoesBeforeWhatIsWritten) {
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

TEST_P(StoreContract, FleetsAndMembersAreReplacedForgottenAndKeptInOrderInTheirPartition) {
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

TEST_P(StoreContract, OnlyKeysThatNeedLinesAreHashedAtALoad) {
  Commit(RoutedJob(1, "{task}/{line}", {{"a", "{task}"}, {"c"}}));
  Commit(RoutedJob(2, "{task}", {{"a"}}));
  EXPECT_EQ(LoadJob(*store_, JobId{1}).value().key_hashes,
            (std::vector{core::HashOf("5/a"), core::HashOf("6/{task}"), core::HashOf("7/c")}));
  EXPECT_TRUE(LoadJob(*store_, JobId{2}).value().key_hashes.empty());
}

TEST_P(StoreContract, AJobThatLacksTheLinesOfItsKeysIsDamaged) {
  Writes writes = RoutedJob(1, "{line}", {{"a"}, {"b"}, {"c"}});
  writes.inputs.erase(writes.inputs.begin() + 1);
  Commit(writes);
  EXPECT_EQ(LoadJob(*store_, JobId{1}).error().code, Code::kDamaged);
}

TEST_P(StoreContract, TokensComeBackOldestFirst) {
  for (const char* id : {"c", "b", "a"}) ASSERT_TRUE(catalog_->AddToken({.id = id}));
  ASSERT_TRUE(catalog_->RemoveToken("b"));
  Reopen();
  EXPECT_EQ(catalog_->ReadTokens().value(), (std::vector<TokenRow>{{.id = "c"}, {.id = "a"}}));
}

TEST_P(StoreContract, UsageIsSummedByMinuteQueueAndUserAndOutlivesItsJobs) {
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

TEST_P(StoreContract, FoldingUsageIntoDaysKeepsEveryTotal) {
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
  EXPECT_EQ(Count("SELECT count(*) FROM usage"), 11);
  EXPECT_EQ(attempts_since(midnight - 1min), 1010);
  EXPECT_EQ(attempts_since(midnight + 1min), 9);
}

}  // namespace
}  // namespace muster::store
