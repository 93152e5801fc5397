#include "core/placement/worker_kind.h"
#include "core/pool.h"

namespace muster::core {
namespace {

using Names = Pool::Names;

Resources CoresAndMb(std::int64_t cores, std::int64_t megabytes) {
  return {.cpu_millis = 1000 * cores, .memory_bytes = megabytes * 1'000'000};
}

WorkerProfile WithGpus(const std::string& name, std::int64_t cpus, std::int64_t gpus) {
  return Offering(name, cpus, {.capacity = {.gpu_millis = gpus * kWholeGpu}});
}

Policy OnGpu(std::int64_t gpu_millis, std::int64_t cpus = 1) {
  return Needing(cpus, {.resources = {.gpu_millis = gpu_millis}});
}

TEST(Fitness, IsThatOfMantisRoundedUp) {
  const Resources need = CoresAndMb(2, 4096);
  EXPECT_EQ(Fitness(CoresAndMb(2, 4096), need), 10'000);
  EXPECT_EQ(Fitness(CoresAndMb(2, 4100), need), 10'000);
  EXPECT_EQ(Fitness(CoresAndMb(2, 16384), need), 9606);
  EXPECT_EQ(Fitness(CoresAndMb(3, 65536), need), 6349);
  EXPECT_EQ(Fitness(CoresAndMb(4, 4096), need), 5264);
}

TEST(Generations, CompareNumbersAsNumbers) {
  const std::vector<std::string> rising = {
      "", "2", "10", "v", "v2", "v9", "v10", "v10.2", "v10.11", "v99999999999999999999999", "w1"};
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j)
      EXPECT_TRUE(CompareGenerations(rising[i], rising[j]) == (i <=> j)) << i << " " << j;
  }
  EXPECT_TRUE(std::is_eq(CompareGenerations("v007", "v7")));
}

TEST(BestFit, TakesTheTightestClassThenTheNewestAndSpills) {
  Pool pool;
  pool.Join("large", 4);
  pool.Join(Offering("old", 2, {.generation = "v9"}));
  pool.Join(Offering("new", 2, {.generation = "V10"}));
  pool.Join("tiny", 1);
  pool.Submit(5, Needing(2));
  EXPECT_EQ(pool.StepTo(), (Names{"new", "old", "large", "large"}));
}

TEST(BestFit, ForgetsAClassWithItsLastWorker) {
  Pool pool;
  pool.Join("exact", 2);
  pool.Join("large", 4);
  pool.Submit(1, Needing(2));
  pool.Finish(pool.Step().at(0));
  pool.Say("exact", {.leaving = true});
  pool.Submit(1, Needing(2));
  EXPECT_EQ(pool.StepTo(), Names{"large"});
}

TEST(BestFit, PutsTheNamedSizeFirstIfItIsLargeEnoughAndNeverAnotherName) {
  Pool pool;
  pool.Join("unnamed", 2);
  pool.Join(Offering("other", 2, {.size = "small"}));
  pool.Join(Offering("named", 3, {.size = "Medium"}));
  pool.Join(Offering("too-small", 1, {.size = "medium"}));
  pool.Submit(3, Needing(2, {.constraints = {.size = "medium"}}));
  EXPECT_EQ(pool.StepTo(), (Names{"named", "unnamed"}));
}

TEST(BestFit, GivesEitherSideTheDefaultOfALabelThatItLacks) {
  Pool pool({.label_defaults = {{"jdk", "8"}}});
  pool.Join("plain", 1);
  pool.Join(Offering("modern", 1, {.labels = {{"JDK", "17"}, {"os", "Linux"}}}));
  const auto goes_to = [&](const Constraints& constraints) {
    const JobId job = pool.Submit(2, Needing(1, {.constraints = constraints}));
    Names names;
    const std::vector<Pool::Given> grants = pool.Step();
    pool.core.Cancel(job, std::nullopt);
    for (const Pool::Given& given : grants) {
      names.push_back(given.worker);
      pool.Finish(given);
    }
    std::ranges::sort(names);
    return names;
  };
  EXPECT_EQ(goes_to({}), Names{"plain"});
  EXPECT_EQ(goes_to({.where = {{"jdk", {"8"}}}}), Names{"plain"});
  EXPECT_EQ(goes_to({.where = {{"jdk", {"17"}}, {"os", {"linux"}}}}), Names{"modern"});
  EXPECT_EQ(goes_to({.where = {{"jdk", {"8", "17"}}}}), (Names{"modern", "plain"}));
  EXPECT_EQ(goes_to({.where = {{"zone", {"a"}}}}), Names{});
}

TEST(BestFit, AnExclusiveTaskWaitsForAnEmptyWorkerAndIsChargedForAllOfIt) {
  Pool pool;
  pool.Join("w", 4, /*prefetch=*/4);
  pool.Submit(1);
  const Pool::Given first = pool.Step().at(0);
  pool.Submit(1, Needing(1, {.constraints = {.exclusive = true}}));
  EXPECT_TRUE(pool.Step().empty());
  pool.Finish(first);
  pool.Submit(1);
  EXPECT_EQ(pool.Step().size(), 1);
  EXPECT_EQ(pool.View("root").used.cpu_millis, 4000);
}

TEST(BestFit, AnExclusiveTaskCannotPassItsQueuesMaximum) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a", .settings = {.max = Cpus(2)}}, {.path = "root.b"}}));
  pool.Join("w", 4);
  const JobId job = pool.SubmitTo("root.a", 1, Needing(1, {.constraints = {.exclusive = true}}));
  EXPECT_TRUE(pool.Pass(10s, {"w"}).empty());
  EXPECT_EQ(pool.core.FindMisfit(job).value().cause, Explanation::Cause::kQuota);
  pool.SubmitTo("root.b", 4);
  EXPECT_EQ(pool.Step().size(), 4);
}

TEST(NodeSort, SpreadsOrPacksAcrossClassesAndCanBeChangedLive) {
  Pool pool;
  TreeConfig tree = TreeOf({{.path = "root.default"}});
  pool.Join("small", 4);
  pool.Join("large", 8);
  tree.node_sort = NodeSort{.kind = NodeSort::Kind::kFair};
  pool.Apply(tree);
  pool.Submit(4);
  EXPECT_EQ(pool.StepTo(), (Names{"small", "large", "large", "small"}));
  pool.Submit(1, Needing(4));
  EXPECT_EQ(pool.StepTo(), Names{"large"});
  tree.node_sort->kind = NodeSort::Kind::kBinPacking;
  pool.Apply(tree);
  pool.Submit(3);
  EXPECT_EQ(pool.StepTo(), (Names{"large", "large", "small"}));
}

TEST(Gpus, PartsShareACardAndNeverSpanTwo) {
  Pool pool;
  pool.Join(WithGpus("w", 16, 3));
  pool.Submit(4, OnGpu(600));
  const std::vector<Pool::Given> grants = pool.Step();
  ASSERT_EQ(grants.size(), 3);  // 1.2 GPUs are free, in three pieces.
  EXPECT_EQ(grants[0].grant.cards | grants[1].grant.cards | grants[2].grant.cards, 0b111);
  pool.Finish(grants[1]);
  EXPECT_EQ(pool.Step().at(0).grant.cards, grants[1].grant.cards);
  pool.Submit(4, OnGpu(400));
  EXPECT_EQ(pool.Step().size(), 3);
}

TEST(Gpus, AreNeverPrefetchedAndKeepTheirCardsOverARestart) {
  Pool pool;
  pool.Join(WithGpus("w", 16, 4), /*prefetch=*/8);
  pool.Submit(3, OnGpu(2000));
  const std::vector<Pool::Given> grants = pool.Step();
  ASSERT_EQ(grants.size(), 2);
  EXPECT_EQ(grants[1].grant.cards, 0b1100);

  Core restarted({}, Audit::DurableState(pool.core), pool.now);
  const AttemptId first = grants[0].grant.attempt;
  const AttemptId second = grants[1].grant.attempt;
  restarted.OnSync(SessionId{9}, {.hello = {{WithGpus("w", 16, 4), 9, {first, second}}},
                                  .finished = {{.attempt = second}}});
  restarted.Step();
  EXPECT_EQ(restarted.TakeChanges().orders.at(0).assignments.at(0).grants.at(0).cards, 0b1100);
}

TEST(Gpus, ATaskThatNeedsNoneKeepsAwayFromThem) {
  Pool pool;
  pool.Join(WithGpus("gpu", 2, 1));
  pool.Join("plain", 3);
  pool.Submit(2, Needing(2));
  EXPECT_EQ(pool.StepTo(), (Names{"plain", "gpu"}));
}

TEST(Gpus, ATaskGoesWhereItStrandsNoCardForTheUsualTasks) {
  Pool pool;
  pool.Join(WithGpus("lean", 8, 2));
  pool.Join(WithGpus("rich", 32, 2));
  pool.core.Cancel(pool.Submit(20, OnGpu(1000, 4)), std::nullopt);
  pool.Submit(1, OnGpu(1000, 8));  // The tightest fit would leave a card with no CPU.
  EXPECT_EQ(pool.StepTo(), Names{"rich"});
}

TEST(Gpus, PreemptionClearsOneWholeCard) {
  Pool pool;
  const QueueSettings owed{.guaranteed = {{"gpu", 1000}}, .preemption_delay = 1s};
  pool.Apply(TreeOf({{.path = "root.a"}, {.path = "root.b", .settings = owed}}));
  pool.Join(WithGpus("w", 16, 2));
  pool.SubmitTo("root.a", 4, OnGpu(500));
  const std::vector<Pool::Given> halves = pool.Step();
  pool.Finish(halves[0]);  // Half of one card is free, and the newest tasks are on the other.
  const JobId whole = pool.SubmitTo("root.b", 1, OnGpu(1000));
  pool.Pass(3s, {"w"});
  ASSERT_FALSE(pool.stopping.empty());
  for (const Pool::Given& victim : pool.stopping)
    EXPECT_EQ(victim.grant.cards, pool.stopping[0].grant.cards);
  pool.Obey();
  EXPECT_EQ(pool.Step().at(0).job, whole);
}

}  // namespace
}  // namespace muster::core
