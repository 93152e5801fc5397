// Which version a task goes to.
#include <filesystem>
#include <fstream>

#include <absl/strings/str_split.h>

#include "core/versioned_pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::vector<std::string>> RowsOf(const std::string& name) {
  std::ifstream file(std::filesystem::path(MUSTER_CHECKOUT) / "../shared/data/ramp" / name);
  std::vector<std::vector<std::string>> rows;
  file.ignore(1000, '\n');
  for (std::string line; std::getline(file, line);) rows.push_back(absl::StrSplit(line, '\t'));
  return rows;
}

TEST(Ramp, HashesAreTemporals) {
  const auto rows = RowsOf("ramp.tsv");
  if (rows.empty()) GTEST_SKIP() << "../shared/data/ramp is not there";
  for (const std::vector<std::string>& row : rows) {
    const KeyHash hash = HashOf(row.at(0));
    EXPECT_EQ(hash, std::stoul(row.at(1))) << row[0];
    const double threshold = std::stod(row.at(2));
    auto least = static_cast<float>(threshold);
    if (least < threshold) least = std::nextafter(least, 100.0F);
    EXPECT_TRUE(Percent{least}.Takes(hash)) << row[0];
    EXPECT_FALSE(Percent{std::nextafter(least, 0.0F)}.Takes(hash)) << row[0];
  }
}

TEST(Ramp, EveryKeyGoesWhereTemporalSentIt) {
  const auto rows = RowsOf("ramp-observed.tsv");
  if (rows.empty()) GTEST_SKIP() << "../shared/data/ramp is not there";
  VersionedPool pool;
  for (const char* version : {"current", "ramping"}) pool.Bring(version, 1);
  pool.Do(Kind::kCurrent, "current");
  for (const std::vector<std::string>& row : rows) {
    pool.Route(1, {.key = row.at(0)});
    pool.RampTo("ramping", std::stof(row.at(1)));
    const Pool::Given given = pool.Step().at(0);
    EXPECT_EQ(given.worker, row.at(2)) << row[0] << " at " << row[1];
    pool.Finish(given);
    pool.core.Committed(pool.core.batch() - 1);
  }
}

TEST(Ramp, ThePercentageIsA32BitFloat) {
  EXPECT_EQ(HashOf("edge-191779274"), 1'430'224'087U);  // At 33.29999947.
  EXPECT_FALSE(Percent{33.3F}.Takes(1'430'224'087));
  EXPECT_TRUE(Percent{25}.Takes(1U << 30));
  EXPECT_FALSE(Percent{25}.Takes((1U << 30) + 1));
  EXPECT_FALSE(kNoKeys.Takes(0));
  EXPECT_TRUE(kAllKeys.Takes(~0U));
}

TEST(Ramp, KeysAreReplacedOnlyInSweeps) {
  const Routing sweep{.key = "{task}/{line}", .is_sweep = true, .has_lines = true, .first_task = 5};
  EXPECT_EQ(KeyOf(sweep, JobId{7}, 2, "{task}"), "7/{task}");
  EXPECT_EQ(KeyOf({.key = "{task}/{line}", .is_sweep = true}, JobId{7}, 2), "3/{line}");
  EXPECT_EQ(KeyOf({.key = "{task}"}, JobId{7}, 2), "{task}");
  EXPECT_EQ(KeyOf({.first_task = 0}, JobId{7}, 2), "7:2");
}

class Routed : public testing::Test {
 protected:
  void Begin(std::int64_t cpus, std::uint32_t prefetch = 0) {
    for (const char* version : {"v1", "v2"}) pool.Bring(version, cpus, prefetch);
    pool.Do(Kind::kCurrent, "v1");
  }
  VersionedPool pool;
};

TEST_F(Routed, AWorkerTakesOnlyItsOwnDeploymentAndVersion) {
  pool.Join("other", 4);
  pool.Bring("v1", 4);
  const JobId job = pool.Route(1);
  EXPECT_THAT(pool.Step(), IsEmpty());
  const Explanation why = pool.core.Explain(job, std::nullopt);
  EXPECT_THAT(why.sentence, HasSubstr("on app (unversioned)"));
  EXPECT_THAT(why.fix, HasSubstr("muster rollout current app v1"));
  pool.Do(Kind::kCurrent, "v1");
  EXPECT_THAT(pool.StepTo(), ElementsAre("v1"));
  EXPECT_EQ(pool.View("root").deployments.at("app").current, "v1");
}

TEST_F(Routed, ABacklogQueuedAt10FollowsALater60) {
  pool.Do(Kind::kCurrent, "v1", {.force = true});
  pool.RampTo("v2", 10);
  const JobId job = pool.Route(1000);
  for (int i = 0; i < 200; ++i) pool.Route(1);
  pool.Step();
  pool.RampTo("v2", 60);
  pool.Step();
  const std::int64_t foretold = pool.Version("v2").backlog;
  for (const char* version : {"v1", "v2"}) pool.Bring(version, 2000);
  const std::vector<Pool::Given> grants = pool.Step();
  ASSERT_EQ(grants.size(), 1200);
  for (const Pool::Given& given : grants)
    EXPECT_EQ(given.worker == "v2", Ramps(given.job, given.grant.task, 60));
  EXPECT_EQ(std::ranges::count(grants, "v2", &Pool::Given::worker), foretold);
  EXPECT_EQ(grants.front().job, job);
}

TEST_F(Routed, OneSideIsNotHeldUpByTheOtherAndNeverTakesItsWork) {
  pool.Bring("v1", 1000);
  pool.Do(Kind::kCurrent, "v1");
  pool.RampTo("v2", 50);
  const JobId job = pool.Route(100);
  const std::size_t granted = pool.Step().size();
  EXPECT_EQ(pool.Version("v2").backlog, 100 - granted);
  EXPECT_EQ(pool.Version("v1").backlog, 0);
  const Explanation why = pool.core.Explain(job, std::nullopt);
  EXPECT_EQ(why.target, (Target{"app", "v2"}));
  EXPECT_THAT(why.sentence, HasSubstr("on app:v2"));
  EXPECT_THAT(why.fix, HasSubstr("muster rollout undo app"));
  EXPECT_EQ(pool.core.Overview().demand.at(0).target.version, "v2");
}

TEST_F(Routed, UnderAQuotaTheCanaryGetsItsShareFromTheStart) {
  pool.Apply(TreeOf({{.path = "root.default", .settings = {.max = Cpus(20)}}}));
  Begin(100);
  pool.RampTo("v2", 30);
  pool.Route(50'000);
  const std::vector<Pool::Given> grants = pool.Step();
  ASSERT_EQ(grants.size(), 20);
  for (TaskIndex task = 0; task < 20; ++task) EXPECT_EQ(grants[task].grant.task, task);
}

TEST_F(Routed, PrefetchedTasksFollowAChange) {
  Begin(1, 50);
  const JobId job = pool.Route(41);
  ASSERT_EQ(pool.Step().size(), 41);
  pool.RampTo("v2", 50);
  pool.Step();
  std::set<TaskIndex> recalled;
  for (const Pool::Given& given : pool.recalled) recalled.insert(given.grant.task);
  for (TaskIndex task = 1; task < 41; ++task)
    EXPECT_EQ(recalled.contains(task), Ramps(job, task, 50)) << task;
  pool.Obey();
  EXPECT_EQ(pool.StepTo(), Pool::Names(recalled.size(), "v2"));
}

TEST_F(Routed, AWorkerThatWasAwayGivesBackWhatNowGoesElsewhere) {
  Begin(1, 5);
  pool.Route(3);
  std::vector<AttemptId> held;
  for (const Pool::Given& given : pool.Step()) held.push_back(given.grant.attempt);
  pool.Disconnect("v1");
  pool.Do(Kind::kCurrent, "v2");
  pool.Step();
  pool.Join(VersionedPool::Of("v1", 1), 5, held);
  pool.Step();
  EXPECT_EQ(pool.recalled.size(), 2);
}

TEST_F(Routed, ARampGoesIntoVersioningAndBackOut) {
  pool.Bring("", 100);
  pool.Bring("v1", 100);
  for (const bool is_leaving : {false, true}) {
    pool.Do(Kind::kCurrent, is_leaving ? "v1" : "");
    pool.RampTo(is_leaving ? "" : "v1", 30);
    pool.Route(50);
    const std::vector<Pool::Given> grants = pool.Step();
    ASSERT_EQ(grants.size(), 50);
    for (const Pool::Given& given : grants)
      EXPECT_EQ(given.worker == "plain", Ramps(given.job, given.grant.task, 30) == is_leaving);
  }
}

TEST_F(Routed, AGangGoesWholeToOneSide) {
  Begin(100);
  pool.RampTo("v2", 50);
  for (int i = 0; i < 10; ++i) {
    const JobId gang =
        pool.SubmitGang({{2, Needing(1)}, {1, Needing(2)}}, {}, {.routing = {.deployment = "app"}});
    EXPECT_EQ(pool.StepTo(), Pool::Names(3, Ramps(gang, 0, 50) ? "v2" : "v1"));
  }
}

TEST_F(Routed, PinKeepsAJobItsRetriesAndItsDependants) {
  Begin(1);
  const JobId first = pool.Route(2, {.pin = true}, Needing(1, {.retries = 1}));
  const JobId second = pool.Route(1, {}, Needing(1), {.after = {{.job = first}}});
  pool.Route(1, {}, Needing(1), {.after = {{.job = second}}});
  Pool::Given given = pool.Step().at(0);
  pool.Do(Kind::kCurrent, "v2");
  pool.Finish(given, Reason::kExit);
  for (int left = 4; left > 0; --left) {
    EXPECT_EQ(pool.Version("v1").status, VersionStatus::kDraining);
    given = pool.Step().at(0);
    EXPECT_EQ(given.worker, "v1");
    pool.Finish(given);
  }
  EXPECT_EQ(pool.Version("v1").status, VersionStatus::kDrained);

  // Even one that comes after the job has ended.
  const Dependency done{first, Dependency::Standing::kSucceeded, pool.core.FindJob(first)->routing};
  pool.Route(1, {}, Needing(1), {.after = {done}});
  EXPECT_THAT(pool.StepTo(), ElementsAre("v1"));
}

TEST_F(Routed, PinFollowsTheRoutingUntilItsFirstGrant) {
  Begin(1, 5);
  pool.Route(1);
  pool.Route(1, {.pin = true});
  pool.Route(1, {.pinned = "v1"});
  ASSERT_EQ(pool.Step().size(), 1);
  pool.Do(Kind::kCurrent, "v2");
  EXPECT_THAT(pool.StepTo(), ElementsAre("v2", "v1"));
}

// Against a plain scan of every task in order, with backlogs too large to be sorted whole.
TEST(Ramp, EachSideGetsItsFirstTaskWhateverTheBudget) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    Dice dice(seed);
    VersionedPool pool({.keys_per_step = dice.OneOf({2000U, 100'000U})});
    pool.Apply(TreeOf({{.path = "root.default", .settings = {.order = JobOrder::kFifo}}}));
    pool.Do(Kind::kCurrent, "v1", {.force = true});
    std::set<std::pair<JobId, TaskIndex>> waiting;
    while (waiting.size() < 12'000) {
      const std::uint32_t tasks = dice.OneIn(200) ? 2000 : dice.Between(1, 3);
      const JobId job = pool.Route(tasks);
      for (TaskIndex task = 0; task < tasks; ++task) waiting.emplace(job, task);
    }
    for (int round = 0; round < 12; ++round) {
      const float percent = dice.OneOf({0.05F, 1.0F, 30.0F, 99.0F});
      pool.RampTo("v2", percent);
      do {
        pool.core.Step();
      } while (pool.core.TimeToNextStep() == 0s);
      WorkerProfile worker = VersionedPool::Of(dice.OneOf({"v1", "v2"}), 1);
      worker.name += std::to_string(round);
      pool.Join(worker);
      const auto first = std::ranges::find_if(waiting, [&](const auto& task) {
        return Ramps(task.first, task.second, percent) == (worker.target.version == "v2");
      });
      const Pool::Given given = pool.Step().at(0);
      ASSERT_EQ(std::pair(given.job, given.grant.task), *first) << "seed " << seed;
      waiting.erase(first);
    }
  }
}

}  // namespace
}  // namespace muster::core
