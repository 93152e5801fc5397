#include <deque>

#include "core/pool.h"

namespace muster::core {
namespace {

using Starts = std::map<JobId, int>;

// Ends the oldest attempt, over and over, and counts the grants that follow.
Starts Churn(Pool& pool, std::vector<Pool::Given> first, int rounds) {
  std::deque<Pool::Given> held(first.begin(), first.end());
  Starts starts;
  for (int round = 0; round < rounds; ++round) {
    pool.Finish(held.front());
    held.pop_front();
    for (const Pool::Given& given : pool.Step()) {
      held.push_back(given);
      ++starts[given.job];
    }
    for (const Pool::Given& back : pool.recalled) {
      std::erase_if(held, [&](const Pool::Given& given) {
        return given.grant.attempt == back.grant.attempt;
      });
    }
    pool.Obey();
  }
  return starts;
}

std::vector<JobId> JobsOf(const std::vector<Pool::Given>& grants) {
  std::vector<JobId> jobs;
  jobs.reserve(grants.size());
  for (const Pool::Given& given : grants) jobs.push_back(given.job);
  return jobs;
}

NewJob By(std::string user, std::vector<std::string> groups = {}) {
  return {.owner = {.user = std::move(user), .groups = std::move(groups)}};
}

TEST(Sharing, StartsFollowGuaranteesWhoeverCameFirstAndHoweverDeepThePrefetch) {
  for (const std::uint32_t prefetch : {0, 16, 200}) {
    for (const std::int64_t cpus : {1, 8, 16}) {
      for (const bool big_is_first : {true, false}) {
        Pool pool;
        pool.Apply(TreeOf({{.path = "root.a", .settings = {.guaranteed = Cpus(6)}},
                           {.path = "root.b", .settings = {.guaranteed = Cpus(2)}}}));
        pool.Join("w", cpus, prefetch);
        const JobId first = pool.SubmitTo(big_is_first ? "root.a" : "root.b", 100'000);
        const std::vector<Pool::Given> flood = pool.Step();
        const JobId second = pool.SubmitTo(big_is_first ? "root.b" : "root.a", 100'000);
        Starts starts = Churn(pool, flood, 2000);
        EXPECT_NEAR(
            100.0 * starts[big_is_first ? first : second] / (starts[first] + starts[second]), 75, 3)
            << cpus << " cpus, prefetch " << prefetch << ", big first " << big_is_first;
      }
    }
  }
}

TEST(Sharing, AGuaranteeComesBeforeAnyWeightAndWeightsShareTheRest) {
  Pool pool;
  pool.Apply(
      TreeOf({{.path = "root.heavy", .settings = {.weight_millis = 3000}},
              {.path = "root.none", .settings = {.weight_millis = 0}},
              {.path = "root.owed", .settings = {.guaranteed = Cpus(10), .weight_millis = 1000}}}));
  for (const char* queue : {"root.heavy", "root.none", "root.owed"}) pool.SubmitTo(queue, 100);
  pool.Join("small", 10);
  pool.Step();
  EXPECT_EQ(pool.Running("root.owed"), 10);
  pool.Join("large", 40);
  pool.Step();
  EXPECT_EQ(pool.Running("root.none"), 0);
  EXPECT_EQ(pool.Running("root.heavy"), 30);
  EXPECT_EQ(pool.Running("root.owed"), 20);
}

TEST(Sharing, SharesAreOfTheDominantResourceAndDivideLevelByLevel) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.cpu"},
                     {.path = "root.cpu.x"},
                     {.path = "root.cpu.y"},
                     {.path = "root.mem"}}));
  pool.SubmitTo("root.cpu.x", 100, Needing(3, {.resources = {.memory_bytes = 1}}));
  pool.SubmitTo("root.cpu.y", 100, Needing(3, {.resources = {.memory_bytes = 1}}));
  pool.SubmitTo("root.mem", 100, Needing(1, {.resources = {.memory_bytes = 4}}));
  pool.Join({.name = "w",
             .capacity = {.cpu_millis = 90'000, .memory_bytes = 180},
             .runs_commands = true});
  pool.Step();
  EXPECT_EQ(pool.Running("root.cpu.x"), 10);
  EXPECT_EQ(pool.Running("root.cpu.y"), 10);
  EXPECT_EQ(pool.Running("root.mem"), 30);
}

TEST(Sharing, AGuaranteeOfATypeThatItsTasksDoNotUseGivesAQueueNoLead) {
  Pool pool;
  pool.Apply(TreeOf(
      {{.path = "root.a", .settings = {.guaranteed = {{"gpu", 4000}}}}, {.path = "root.b"}}));
  const JobId owed = pool.SubmitTo("root.a", 1, Needing(1, {.resources = {.gpu_millis = 1000}}));
  pool.SubmitTo("root.a", 100);
  pool.SubmitTo("root.b", 100);
  pool.Join("w", 9);
  pool.Step();
  EXPECT_EQ(pool.Running("root.b"), 4);
  pool.Join(
      {.name = "gpu", .capacity = {.cpu_millis = 1000, .gpu_millis = 1000}, .runs_commands = true});
  EXPECT_EQ(pool.Step().at(0).job, owed);
}

TEST(Sharing, QueuesDoNotRecallEachOthersTasksForEver) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a", .settings = {.guaranteed = Cpus(1)}},
                     {.path = "root.b", .settings = {.guaranteed = Cpus(1)}},
                     {.path = "root.c"}}));
  pool.Join("w", 1, /*prefetch=*/8);
  for (const char* queue : {"root.c", "root.b", "root.a"}) {
    pool.SubmitTo(queue, 3);
    pool.Step();
    pool.Obey();
    pool.Step();
    EXPECT_TRUE(pool.recalled.empty()) << queue;
  }
}

TEST(Sharing, OffsetsAddToPrioritiesAndAFenceHidesThem) {
  Pool pool;
  pool.Apply(
      TreeOf({{.path = "root.fenced", .settings = {.priority_fence = true, .priority_offset = 1}},
              {.path = "root.plain"},
              {.path = "root.raised", .settings = {.priority_offset = 10}}}));
  const JobId fenced_low = pool.SubmitTo("root.fenced", 1, Needing(1), {.priority = -5});
  const JobId fenced_high = pool.SubmitTo("root.fenced", 1, Needing(1), {.priority = 100});
  const JobId plain_low = pool.SubmitTo("root.plain", 1);
  const JobId plain_high = pool.SubmitTo("root.plain", 1, Needing(1), {.priority = 9});
  const JobId raised = pool.SubmitTo("root.raised", 1);
  pool.Join("w", 5);
  EXPECT_EQ(JobsOf(pool.Step()),
            (std::vector{raised, plain_high, fenced_high, fenced_low, plain_low}));
}

TEST(Sharing, WithPrioritySortingOffSharesComeFirst) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root", .settings = {.priority_first = false}},
                     {.path = "root.a"},
                     {.path = "root.b"}}));
  const JobId low = pool.SubmitTo("root.a", 9);
  const JobId high = pool.SubmitTo("root.b", 9, Needing(1), {.priority = 1});
  pool.Join("w", 4);
  EXPECT_EQ(JobsOf(pool.Step()), (std::vector{high, low, high, low}));
}

TEST(Sharing, ALeafTurnsFromFifoToFairWhileItIsBusy) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a"}}));
  const JobId first = pool.SubmitTo("root.a", 1000);
  const JobId second = pool.SubmitTo("root.a", 1000);
  pool.Join("w", 4);
  const std::vector<Pool::Given> running = pool.Step();
  EXPECT_EQ(JobsOf(running), std::vector(4, first));
  pool.Apply(TreeOf({{.path = "root.a", .settings = {.order = JobOrder::kFair}}}));
  EXPECT_EQ(Churn(pool, running, 100), (Starts{{first, 50}, {second, 50}}));
}

TEST(Sharing, ABlockedQueueOrShapeBlocksNoOther) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.capped", .settings = {.max = Cpus(3)}},
                     {.path = "root.capped.a"},
                     {.path = "root.capped.b"},
                     {.path = "root.other"}}));
  pool.SubmitTo("root.capped.a", 9, Needing(2), {.priority = 9});
  pool.SubmitTo("root.capped.b", 9, Needing(1), {.priority = 8});
  pool.SubmitTo("root.other", 1, Needing(99), {.priority = 7});
  pool.SubmitTo("root.other", 9);
  pool.Join("w", 8, /*prefetch=*/2);
  pool.Step();
  EXPECT_EQ(pool.View("root.capped.a").used.cpu_millis, 2000);
  EXPECT_EQ(pool.View("root.capped.b").used.cpu_millis, 1000);
  EXPECT_EQ(pool.View("root.other").counts,
            (QueueCounts{.jobs = 2, .running = 5, .prefetched = 2, .queued = 3}));
}

TEST(Sharing, MaxJobsCountsThoseThatHoldResourcesInTheWholeSubtree) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.p", .settings = {.max_jobs = 2}},
                     {.path = "root.p.a"},
                     {.path = "root.p.b"}}));
  const JobId single = pool.SubmitTo("root.p.a", 1);
  const JobId wide = pool.SubmitTo("root.p.b", 3);
  const JobId third = pool.SubmitTo("root.p.a", 1);
  pool.Join("w", 8);
  const std::vector<Pool::Given> grants = pool.Step();
  EXPECT_EQ(JobsOf(grants), (std::vector{single, wide, wide, wide}));
  pool.Finish(grants[0]);
  EXPECT_EQ(JobsOf(pool.Step()), std::vector{third});
}

TEST(Sharing, EachUserHasAnAllowanceButTheGroupWildcardIsOnePool) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a",
                      .limits = {{.users = {"boss"}, .max = Cpus(5)},
                                 {.users = {"*"}, .max = Cpus(2)},
                                 {.groups = {"ops"}, .max_jobs = 1},
                                 {.groups = {"*"}, .max = Cpus(3)}}}}));
  const std::vector<std::pair<NewJob, std::uint32_t>> expected = {{By("boss"), 5},
                                                                  {By("ann"), 2},
                                                                  {By("bob", {"x"}), 2},
                                                                  {By("cy", {"y"}), 1},
                                                                  {By("di", {"x", "ops"}), 2},
                                                                  {By("ed", {"ops"}), 0}};
  for (const auto& [job, share] : expected) pool.SubmitTo("root.a", 9, Needing(1), job);
  pool.Join("w", 100);
  pool.Step();
  for (JobId id{1}; const auto& [job, share] : expected)
    EXPECT_EQ(pool.Counts(TakeNext(id)).assigned, share) << job.owner.user;
}

TEST(Sharing, ARateHoldsForTheSubtreeAndAcrossApplies) {
  const TreeConfig tree = TreeOf({{.path = "root.p", .settings = {.start_interval = 2s}},
                                  {.path = "root.p.a"},
                                  {.path = "root.p.b"}});
  Pool pool;
  pool.Apply(tree);
  pool.SubmitTo("root.p.a", 99);
  pool.SubmitTo("root.p.b", 99);
  pool.Join("w", 50, /*prefetch=*/10);
  EXPECT_EQ(pool.Step().size(), 1);
  EXPECT_LE(pool.core.TimeToNextStep(), 2s);
  pool.Apply(tree);
  EXPECT_TRUE(pool.Step().empty());
  EXPECT_EQ(pool.Pass(10s, {"w"}).size(), 5);
}

TEST(Sharing, AQueueUnderItsGuaranteeRecallsWhatABorrowerHasPrefetched) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a"},
                     {.path = "root.b"},
                     {.path = "root.owed", .settings = {.guaranteed = Cpus(1)}}}));
  pool.Join("w", 1, /*prefetch=*/4);
  pool.SubmitTo("root.a", 9);
  pool.Step();
  pool.SubmitTo("root.b", 1);
  pool.Step();
  EXPECT_TRUE(pool.recalled.empty());
  const JobId owed = pool.SubmitTo("root.owed", 1);
  pool.Step();
  EXPECT_EQ(pool.recalled.size(), 4);
  pool.Obey();
  EXPECT_EQ(pool.Step().at(0).job, owed);
}

TEST(Sharing, AUsersCommandGoesOnlyToAWorkerThatTakesUsers) {
  Pool pool;
  pool.Join("plain", 1);
  EXPECT_TRUE(pool.core.FindMisfit(pool.Submit(1, Needing(1, {.untrusted = true}))));
  EXPECT_TRUE(pool.Step().empty());
  pool.Join({.name = "apart",
             .capacity = {.cpu_millis = 8000},
             .runs_commands = true,
             .takes_users = true});
  EXPECT_EQ(pool.Step().at(0).worker, "apart");
}

}  // namespace
}  // namespace muster::core
