#include "core/pool.h"

namespace muster::core {
namespace {

const Policy kSurvivor = Needing(1, {.lost_retries = 1});

WorkerProfile OneCpu(std::uint64_t incarnation) {
  return {.name = "w",
          .incarnation = incarnation,
          .capacity = {.cpu_millis = 1000},
          .runs_commands = true};
}

TEST(Leases, ATaskMovesOnlyOnceTheLeaseIsOverAndTheLateReportChangesNothing) {
  Pool pool({.lease = 10s});
  pool.Join("w", 1);
  const JobId job = pool.Submit(1, kSurvivor);
  const Pool::Given old = pool.Step().at(0);
  pool.Join("other", 1);
  pool.Disconnect("w");
  EXPECT_TRUE(pool.Pass(10s - 1ms, {"other"}).empty());
  EXPECT_EQ(pool.Pass(1ms, {"other"}).at(0).grant.start, 2);

  pool.Join(OneCpu(1), 0, {old.grant.attempt});
  pool.Finish(old);
  pool.Step();
  EXPECT_EQ(pool.orders["w"].abandon, std::vector{old.grant.attempt});
  EXPECT_EQ(pool.Counts(job), TaskCounts{.assigned = 1});
}

TEST(Leases, NeitherAStalledServerNorAClockJumpEndsOne) {
  Pool pool({.lease = 10s});
  pool.Join("w", 1);
  pool.Step();
  pool.Jump(0s, 24h);
  pool.Step();
  pool.Jump(1h, 1h);
  pool.Step();
  pool.Pass(9s, {});
  EXPECT_EQ(pool.core.Workers({.name = "w"}).at(0).state, WorkerState::kIdle);
  pool.Pass(1s, {});
  EXPECT_EQ(pool.core.Workers({.name = "w"}).at(0).state, WorkerState::kLost);
}

TEST(Hello, AGrantThatNeverArrivedCostsNothing) {
  Pool pool;
  pool.Join("w", 1);
  pool.Submit(1, Needing(1, {.once = true}));
  const Pool::Given lost = pool.Step().at(0);
  pool.Join(OneCpu(1));
  const Pool::Given again = pool.Step().at(0);
  EXPECT_GT(again.grant.attempt, lost.grant.attempt);
  EXPECT_EQ(again.grant.start, 1);
}

TEST(Hello, OneThatWasOvertakenDisownsNothing) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(1);
  const Pool::Given given = pool.Step().at(0);
  pool.core.OnSync(SessionId{99}, {.hello = Hello{.profile = OneCpu(1), .connection = 1}});
  EXPECT_TRUE(pool.core.IsCurrent(job, 0, given.grant.attempt));
}

TEST(Hello, ANewProcessTakesOverADeadOnesNameButNotALiveOnes) {
  Pool pool;
  pool.Join("w", 1);
  pool.Submit(1, kSurvivor);
  pool.Step();
  const auto claim = [&] {
    pool.core.OnSync(SessionId{99}, {.hello = Hello{.profile = OneCpu(2), .connection = 1}});
    return pool.core.TakeChanges().orders.at(0).close.value().error().code;
  };
  EXPECT_EQ(claim(), Code::kUnavailable);
  pool.Pass(1s, {"w"});
  EXPECT_EQ(claim(), Code::kAlreadyExists);

  pool.Disconnect("w");
  pool.Join(OneCpu(2));
  EXPECT_EQ(pool.Step().at(0).grant.start, 2);
}

TEST(Drain, StopsTasksAtItsDeadlineWhichARepeatKeeps) {
  Pool pool;
  pool.Join("w", 1, 4);
  const JobId job = pool.Submit(2);
  const std::vector<Pool::Given> given = pool.Step();
  ASSERT_TRUE(pool.core.ChangeWorker("w", {.disabled = true, .drain_deadline = 3s}));
  EXPECT_EQ(pool.core.ChangeWorker("w", {.disabled = true})->state, WorkerState::kDraining);
  pool.Step();
  EXPECT_EQ(pool.orders["w"].recall, std::vector{given.at(1).grant.attempt});
  pool.Say("w", {.given_back = pool.orders["w"].recall});
  pool.Pass(3s, {"w"});
  EXPECT_EQ(pool.orders["w"].stop, std::vector{given.at(0).grant.attempt});

  pool.Say("w", {.finished = {{.attempt = given.at(0).grant.attempt, .stopped = true}}});
  EXPECT_TRUE(pool.Step().empty());
  EXPECT_EQ(pool.LastReason(), Reason::kDrained);
  EXPECT_EQ(pool.Counts(job), TaskCounts{.queued = 2});
  EXPECT_EQ(pool.core.Workers({.name = "w"}).at(0).state, WorkerState::kDisabled);
}

// One worker runs a task with one more prefetched, and an idle one has just caused its recall.
class Stealing : public testing::Test {
 protected:
  void SetUp() override {
    pool_.Join("victim", 1, 16);
    job_ = pool_.Submit(2, kSurvivor);
    held_ = pool_.Step();
    pool_.Join("thief", 1);
    ASSERT_TRUE(pool_.Step().empty());
    ASSERT_EQ(pool_.orders["victim"].recall, std::vector{held_.at(1).grant.attempt});
  }

  Pool pool_{{.lease = 10s}};
  JobId job_{};
  std::vector<Pool::Given> held_;
};

TEST_F(Stealing, TheThiefGetsTheTaskOnceItIsGivenBack) {
  pool_.Say("victim", {.given_back = {held_[1].grant.attempt}});
  const Pool::Given stolen = pool_.Step().at(0);
  EXPECT_EQ(stolen.worker, "thief");
  EXPECT_EQ(stolen.grant.start, 1);
}

TEST_F(Stealing, AStartWinsTheRace) {
  pool_.Say("victim", {.started = {held_[1].grant.attempt},
                       .finished = {{.attempt = held_[0].grant.attempt}}});
  EXPECT_TRUE(pool_.Step().empty());
  EXPECT_EQ(pool_.Counts(job_), (TaskCounts{.running = 1, .succeeded = 1}));
}

TEST_F(Stealing, ASilentVictimKeepsItForItsLeaseAndItIsNotCountedAsStarted) {
  EXPECT_TRUE(pool_.Pass(9s, {"thief"}).empty());
  pool_.Finish(pool_.Pass(1s, {"thief"}).at(0));
  const Pool::Given stolen = pool_.Step().at(0);
  EXPECT_EQ(stolen.grant.task, 1);
  EXPECT_EQ(stolen.grant.start, 1);
}

TEST_F(Stealing, ACancelInBetweenEndsIt) {
  pool_.core.Cancel(job_, 1);
  pool_.Say("victim", {.given_back = {held_[1].grant.attempt}});
  EXPECT_TRUE(pool_.Step().empty());
  EXPECT_EQ(pool_.Counts(job_).cancelled, 1);
}

TEST_F(Stealing, AnotherWorkerCannotGiveItBack) {
  pool_.Say("thief", {.given_back = {held_[1].grant.attempt}});
  EXPECT_TRUE(pool_.Step().empty());
}

TEST(Prefetch, IsRecalledWhenTheDepthFalls) {
  Pool pool;
  pool.Join("w", 1, 8);
  pool.Submit(100);
  EXPECT_EQ(pool.Step().size(), 9);
  pool.SetPrefetch("w", 0);
  pool.Step();
  EXPECT_EQ(pool.orders["w"].recall.size(), 8);
}

TEST(Prefetch, GivesWayToAHigherPriority) {
  Pool pool;
  pool.Join("w", 1, 2);
  pool.Submit(100);
  pool.Step();
  const JobId urgent = pool.Submit(1, Needing(1), {.priority = 1});
  pool.Step();
  pool.Say("w", {.given_back = pool.orders["w"].recall});
  EXPECT_EQ(pool.Step().at(0).job, urgent);
}

TEST(Prefetch, DoesNotStarveATaskThatCannotBePrefetched) {
  Pool pool;
  pool.Join("w", 1, 2);
  pool.Submit(1);
  const JobId once = pool.Submit(1, Needing(1, {.once = true}));
  pool.Submit(100);
  const std::vector<Pool::Given> given = pool.Step();
  ASSERT_EQ(given.size(), 1);
  pool.Finish(given[0]);
  EXPECT_EQ(pool.Step().at(0).job, once);
}

TEST(Prefetch, IsBoundedInBytes) {
  Pool pool;
  pool.Join("w", 1, 4096);
  pool.Submit(1000, Needing(1, {.largest_input_bytes = 1 << 20}));
  EXPECT_EQ(pool.Step().size(), 1 + (kMaxPrefetchedInputBytes >> 20));
}

TEST(Leases, ALateHelloFromADeadProcessCostsItsSuccessorNothing) {
  Pool pool;
  pool.Join(OneCpu(1));
  pool.Disconnect("w");
  pool.Join(OneCpu(2));
  const JobId job = pool.Submit(1);
  pool.Step();
  pool.Disconnect("w");
  pool.Join(OneCpu(1));
  pool.Step();
  EXPECT_EQ(pool.core.Workers({.name = "w"}).at(0).profile.incarnation, 2);
  EXPECT_EQ(pool.core.FindJob(job)->events, 0);
}

}  // namespace
}  // namespace muster::core
