#include "core/pool.h"

namespace muster::core {
namespace {

QueueConfig Owed(std::string path, std::int64_t cpus, QueueSettings rest = {}) {
  rest.guaranteed = Cpus(cpus);
  rest.preemption_delay = 3s;
  return {.path = std::move(path), .settings = rest};
}

class Preemption : public testing::Test {
 protected:
  // Fills a worker with whatever has been submitted.
  void Fill(const std::string& worker, std::int64_t cpus, std::uint32_t prefetch = 0) {
    pool_.Join(worker, cpus, prefetch);
    workers_.push_back(worker);
    pool_.Step();
  }

  // Lets a good while pass with workers that obey, and returns the jobs of all who were stopped.
  std::vector<JobId> Victims() {
    std::vector<JobId> victims;
    for (int second = 0; second < 20; ++second) {
      pool_.Pass(1s, workers_);
      for (const Pool::Given& given : pool_.stopping) victims.push_back(given.job);
      pool_.Obey();
    }
    return victims;
  }

  Pool pool_;
  std::vector<std::string> workers_;
};

TEST_F(Preemption, RestoresAGuaranteeAfterTheDelayFromTheNewestAndSpendsNoRetry) {
  pool_.Apply(TreeOf({Owed("root.a", 6), Owed("root.b", 2)}));
  const JobId flood = pool_.SubmitTo("root.a", 20);
  Fill("w", 8);
  const JobId late = pool_.SubmitTo("root.b", 20);
  pool_.Pass(3s, workers_);
  EXPECT_TRUE(pool_.stopping.empty());
  pool_.Pass(1s, workers_);
  ASSERT_EQ(pool_.stopping.size(), 2);
  EXPECT_EQ(pool_.stopping[0].grant.task + pool_.stopping[1].grant.task, 6 + 7);

  EXPECT_TRUE(pool_.Pass(10s, workers_).empty()) << "the victims have their grace period";
  EXPECT_EQ(pool_.stopping.size(), 2);
  pool_.Obey();
  EXPECT_EQ(pool_.Step().at(1).job, late);
  EXPECT_EQ(pool_.changes.jobs.at(0).events.at(0).outcome.reason, Reason::kPreempted);
  EXPECT_EQ(pool_.Counts(flood), (TaskCounts{.queued = 14, .assigned = 6}));
  EXPECT_TRUE(Victims().empty());
}

TEST_F(Preemption, TheRoomGoesToTheTaskThatMadeItThoughOthersRankHigher) {
  pool_.Apply(TreeOf({Owed("root.a", 4), {.path = "root.b"}}));
  pool_.SubmitTo("root.b", 4);
  Fill("w", 4);
  pool_.SubmitTo("root.b", 9, Needing(1), {.priority = 5});
  const JobId wide = pool_.SubmitTo("root.a", 1, Needing(3));
  pool_.Pass(5s, workers_);
  ASSERT_EQ(pool_.stopping.size(), 3);
  const Pool::Given quickest = pool_.stopping.back();
  pool_.stopping.pop_back();
  pool_.Finish(quickest);
  EXPECT_TRUE(pool_.Step().empty());
  pool_.Obey();
  EXPECT_EQ(pool_.Step().at(0).job, wide);
}

TEST_F(Preemption, AQueueAboveItsGuaranteeEvictsNobodyWhateverItsPriority) {
  pool_.Apply(TreeOf({Owed("root.a", 150), Owed("root.b", 150), {.path = "root.c"}}));
  pool_.SubmitTo("root.a", 5, Needing(50));
  pool_.SubmitTo("root.c", 1, Needing(50));
  Fill("w", 300);
  pool_.SubmitTo("root.a", 1, Needing(50), {.priority = 100});
  EXPECT_TRUE(Victims().empty());
}

TEST_F(Preemption, TakesTheLowestPriorityAndThenTheFewest) {
  pool_.Apply(TreeOf({Owed("root.a", 8), {.path = "root.b"}, {.path = "root.c"}}));
  pool_.SubmitTo("root.b", 1, Needing(4), {.priority = 1});
  Fill("high", 4);
  const JobId low = pool_.SubmitTo("root.c", 1, Needing(4));
  pool_.SubmitTo("root.c", 4, Needing(1));
  Fill("mixed", 8);
  pool_.SubmitTo("root.b", 2, Needing(2));
  Fill("halves", 4);
  pool_.SubmitTo("root.a", 1, Needing(4), {.priority = 1});
  EXPECT_EQ(Victims(), std::vector{low});
}

TEST_F(Preemption, EvictsNobodyUnlessTheTaskThenStarts) {
  pool_.Apply(TreeOf({Owed("root.a", 4), Owed("root.b", 2)}));
  pool_.SubmitTo("root.b", 4);
  Fill("w", 4);
  pool_.SubmitTo("root.a", 1, Needing(3));
  EXPECT_TRUE(Victims().empty()) << "b can spare only 2";
}

TEST_F(Preemption, SparesOnceTasksHigherPrioritiesAndQueuesThatDisableIt) {
  pool_.Apply(
      TreeOf({Owed("root.a", 4),
              {.path = "root.b"},
              {.path = "root.safe", .settings = {.preemption = PreemptionPolicy::kDisabled}}}));
  const JobId plain = pool_.SubmitTo("root.b", 1);
  pool_.SubmitTo("root.b", 1, Needing(1, {.once = true}));
  pool_.SubmitTo("root.b", 1, Needing(1), {.priority = 1});
  pool_.SubmitTo("root.safe", 1);
  Fill("w", 4);
  pool_.SubmitTo("root.a", 4);
  EXPECT_EQ(Victims(), std::vector{plain});
}

TEST_F(Preemption, ThePartitionCanTurnItOff) {
  TreeConfig tree = TreeOf({Owed("root.a", 4), {.path = "root.b"}});
  tree.preemption = false;
  pool_.Apply(tree);
  pool_.SubmitTo("root.b", 4);
  Fill("w", 4);
  pool_.SubmitTo("root.a", 4);
  EXPECT_TRUE(Victims().empty());
}

TEST_F(Preemption, AFenceKeepsItsQueuesInButLetsOutsidersThrough) {
  pool_.Apply(TreeOf({{.path = "root.f", .settings = {.preemption = PreemptionPolicy::kFence}},
                      Owed("root.f.in", 3),
                      {.path = "root.f.other"},
                      {.path = "root.spare"}}));
  const JobId inside = pool_.SubmitTo("root.f.other", 1);
  pool_.SubmitTo("root.spare", 2, Needing(1), {.priority = -1});
  Fill("w", 3);
  pool_.SubmitTo("root.f.in", 3);
  EXPECT_EQ(Victims(), std::vector{inside});

  Pool other;
  other.Apply(TreeOf({{.path = "root.f", .settings = {.preemption = PreemptionPolicy::kFence}},
                      {.path = "root.f.in"},
                      Owed("root.out", 1)}));
  other.SubmitTo("root.f.in", 1);
  other.Join("w", 1);
  other.Step();
  other.SubmitTo("root.out", 1);
  other.Pass(5s, {"w"});
  EXPECT_EQ(other.stopping.size(), 1);
}

TEST_F(Preemption, UnderAFullParentItFreesQuotaAmongItsSiblingsWhereverTheyRun) {
  pool_.Apply(TreeOf({{.path = "root.other"},
                      {.path = "root.p", .settings = {.max = Cpus(4)}},
                      Owed("root.p.a", 3),
                      {.path = "root.p.b"}}));
  const JobId sibling = pool_.SubmitTo("root.p.b", 9);
  Fill("one", 2);
  Fill("two", 2);
  pool_.SubmitTo("root.other", 1, Needing(1), {.priority = -1});
  Fill("large", 4);
  const JobId wide = pool_.SubmitTo("root.p.a", 1, Needing(3));
  EXPECT_EQ(Victims(), std::vector(3, sibling));
  EXPECT_EQ(pool_.Counts(wide).assigned, 1);
}

TEST_F(Preemption, RecallingPrefetchedWorkComesFirstAndMayBeEnough) {
  pool_.Apply(TreeOf({{.path = "root.p", .settings = {.max = Cpus(4)}},
                      Owed("root.p.a", 2),
                      {.path = "root.p.b"}}));
  pool_.SubmitTo("root.p.b", 9);
  Fill("w", 1, /*prefetch=*/3);
  pool_.Join({.name = "special", .capacity = {.cpu_millis = 2000}, .handlers = {"h"}});
  workers_.emplace_back("special");
  const JobId owed = pool_.SubmitTo("root.p.a", 1, Needing(2, {.handler = "h"}));
  EXPECT_TRUE(Victims().empty());
  EXPECT_EQ(pool_.Counts(owed).assigned, 1);
}

TEST_F(Preemption, ATaskThatIsPrefetchedBehindABorrowerPreemptsToo) {
  pool_.Apply(TreeOf({Owed("root.a", 1), {.path = "root.b"}}));
  const JobId borrower = pool_.SubmitTo("root.b", 9);
  Fill("w", 2, /*prefetch=*/4);
  pool_.SubmitTo("root.a", 1);
  EXPECT_EQ(Victims(), std::vector{borrower});
  EXPECT_EQ(pool_.Running("root.a"), 1);
}

TEST_F(Preemption, NoVictimIsWastedWhateverTheOrderInWhichTheyEnd) {
  std::vector<int> order = {0, 1, 2, 3};
  do {
    Pool pool;
    pool.Apply(TreeOf({Owed("root.a", 4, {.max_jobs = 2}), {.path = "root.b"}}));
    pool.SubmitTo("root.b", 4);
    pool.Join("w", 4);
    pool.Step();
    pool.SubmitTo("root.b", 9, Needing(1), {.priority = 1});
    pool.SubmitTo("root.a", 1, Needing(2));
    pool.SubmitTo("root.a", 2, Needing(1));
    pool.Pass(5s, {"w"});
    const std::vector<Pool::Given> victims = std::exchange(pool.stopping, {});
    for (const int victim : order) {
      pool.Finish(victims.at(victim));
      pool.Step();
    }
    EXPECT_EQ(pool.Running("root.a"), 3);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Preemption, AHighPriorityPreemptsFromTheBackOfALeafThatIgnoresPriority) {
  pool_.Apply(TreeOf({Owed("root.a", 1, {.priority_first = false}), {.path = "root.b"}}));
  pool_.SubmitTo("root.b", 1, Needing(1), {.priority = 5});
  Fill("w", 1);
  pool_.SubmitTo("root.a", 1);
  const JobId urgent = pool_.SubmitTo("root.a", 1, Needing(1), {.priority = 10});
  EXPECT_EQ(Victims().size(), 1);
  EXPECT_EQ(pool_.Counts(urgent).assigned, 1);
}

TEST_F(Preemption, AUserCannotMoveAJobPastAMaximumOrOutOfReach) {
  pool_.Apply(TreeOf({Owed("root.a", 2),
                      {.path = "root.b"},
                      {.path = "root.c"},
                      {.path = "root.small", .settings = {.max = Cpus(1)}}}));
  const JobId job = pool_.SubmitTo("root.b", 2);
  Fill("w", 2);
  EXPECT_EQ(pool_.core.Move(job, "root.small", {.user = "ann"}).error().code, Code::kConflict);
  ASSERT_TRUE(pool_.core.Move(job, "root.c", {.user = "ann"}));
  pool_.SubmitTo("root.a", 2);
  EXPECT_EQ(Victims().size(), 2);
}

TEST_F(Preemption, ACancelledTaskGivesUpItsClaim) {
  pool_.Apply(TreeOf({Owed("root.a", 1), {.path = "root.b"}}));
  const JobId borrower = pool_.SubmitTo("root.b", 1);
  Fill("w", 1);
  const JobId owed = pool_.SubmitTo("root.a", 1);
  pool_.Pass(5s, workers_);
  pool_.core.Cancel(owed, std::nullopt);
  pool_.Obey();
  EXPECT_EQ(pool_.Step().at(0).job, borrower);
}

TEST_F(Preemption, TasksThatWereRunningWhenTheyMovedAreNotEvicted) {
  pool_.Apply(TreeOf({Owed("root.a", 2), Owed("root.c", 1), {.path = "root.d"}}));
  pool_.SubmitTo("root.a", 2);
  const JobId by_hand = pool_.SubmitTo("root.c", 1);
  Fill("w", 3);
  ASSERT_TRUE(pool_.core.Move(by_hand, "root.d", {.is_admin = true}));
  pool_.Apply(TreeOf({{.path = "root.a"}, Owed("root.a.new", 3), {.path = "root.d"}}));
  pool_.SubmitTo("root.a.new", 3);
  EXPECT_TRUE(Victims().empty());
}

TEST_F(Preemption, ALoweredMaximumEvictsOnlyIfThePartitionAndTheQueueAskForIt) {
  pool_.Apply(TreeOf({{.path = "root.a"}}));
  const JobId low = pool_.SubmitTo("root.a", 2, Needing(1), {.priority = -1});
  pool_.SubmitTo("root.a", 2);
  Fill("w", 4);
  TreeConfig lowered =
      TreeOf({{.path = "root.a", .settings = {.max = Cpus(2), .quota_preemption_delay = 2s}}});
  pool_.Apply(lowered);
  EXPECT_TRUE(Victims().empty());
  lowered.quota_preemption = true;
  pool_.Apply(lowered);
  EXPECT_EQ(Victims(), std::vector(2, low));
}

}  // namespace
}  // namespace muster::core
