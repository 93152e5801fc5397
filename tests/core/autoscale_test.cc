// How large a fleet grows, and which one does.
#include "core/fleet_pool.h"

namespace muster::core {
namespace {

using testing::HasSubstr;

class Autoscaled : public testing::Test {
 protected:
  // Once it has had time to order more, and with none of them connected.
  std::int64_t Desired(const std::string& name = "ci") {
    pool.Run(5s, /*boots=*/false);
    const FleetView fleet = pool.Fleet(name);
    EXPECT_EQ(std::ssize(fleet.members), fleet.desired);
    return fleet.desired;
  }
  FleetPool pool;
};

// Netflix/mantis#775
TEST_F(Autoscaled, SingleRequestsCountAndStartingWorkersCountOnce) {
  for (int i = 0; i < 20; ++i) pool.Submit(1);
  pool.Step();
  const FleetView fleet = pool.Set(FleetOf("ci", UpTo(100, 2)));
  EXPECT_EQ(fleet.starting, 22);
  EXPECT_EQ(fleet.record.reason, "grew from 0 to 22: 0 busy, 20 for 20 waiting tasks, 2 to spare");
  EXPECT_EQ(Desired(), 22);
  EXPECT_EQ(pool.Run(2s).size(), 20);
  EXPECT_EQ(Desired(), 22);
}

TEST_F(Autoscaled, ItGrowsFromZeroAndReturnsAfterItsCooldown) {
  pool.Set(FleetOf("ci", UpTo(4)));
  const JobId job = pool.Submit(6);
  EXPECT_FALSE(pool.core.FindMisfit(job));
  EXPECT_EQ(Desired(), 4);
  EXPECT_THAT(pool.core.Explain(job, {}).sentence, HasSubstr("fleet ci is starting 4 workers"));
  for (int wave = 0; wave < 2; ++wave) {
    for (const Pool::Given& given : pool.Run(1s)) pool.Finish(given);
  }
  pool.Run(25s);
  EXPECT_EQ(pool.Fleet().idle, 4);
  pool.Run(45s);
  EXPECT_EQ(Desired(), 0);
  EXPECT_THAT(pool.Fleet().record.reason, HasSubstr("to 0: 0 busy, and no more needed for 30s"));
}

TEST_F(Autoscaled, BurstsWithinTheCooldownStartNoWorkerTwice) {
  pool.Set(FleetOf("ci", UpTo(10)));
  std::set<std::string> workers;
  for (int burst = 0; burst < 10; ++burst) {
    pool.Submit(burst % 2 == 0 ? 5 : 2);
    for (const Pool::Given& given : pool.Run(2s)) {
      workers.insert(given.worker);
      pool.Finish(given);
    }
    pool.Run(10s);
  }
  EXPECT_EQ(workers.size(), 5);
}

TEST_F(Autoscaled, DemandIsPackedAndNotSummed) {
  pool.Set(FleetOf("ci", UpTo(100), 4));
  pool.Submit(6, Needing(3));
  pool.Submit(10, Needing(1));
  pool.Submit(1, Needing(1, {.constraints = {.exclusive = true}}));
  const JobId too_large = pool.Submit(9, Needing(5));
  EXPECT_EQ(Desired(), 6 + 1 + 1);
  EXPECT_TRUE(pool.core.FindMisfit(too_large));
}

TEST_F(Autoscaled, WhatQuotasWouldNotLetRunIsNoDemand) {
  pool.Apply(TreeOf({{.path = "root.p", .settings = {.max = Cpus(5)}},
                     {.path = "root.p.a"},
                     {.path = "root.p.b"},
                     {.path = "root.one", .settings = {.max_jobs = 1}}}));
  pool.Set(FleetOf("ci", UpTo(100)));
  for (const char* queue : {"root.p.a", "root.p.b", "root.one", "root.one"})
    pool.SubmitTo(queue, 4);
  pool.SubmitTo("root.p.a", 50, Needing(1), {.delay = 1h});
  EXPECT_EQ(Desired(), 5 + 4);
  EXPECT_EQ(pool.Run(2s).size(), 9);
  EXPECT_EQ(Desired(), 9);
}

TEST_F(Autoscaled, WorkForAFleetAtItsMaximumLeavesTheQuotaToOthers) {
  pool.Apply(TreeOf({{.path = "root.default", .settings = {.max = Cpus(10)}}}));
  pool.Set(FleetOf("ci", UpTo(2)));
  pool.Set(FleetOf("app", UpTo(9), 1, {"app"}));
  pool.Submit(100);
  pool.Route(3);
  EXPECT_EQ(Desired("app"), 3);
}

TEST_F(Autoscaled, AnExclusiveTaskIsChargedItsWholeWorker) {
  pool.Apply(TreeOf({{.path = "root.default", .settings = {.max = Cpus(9)}}}));
  pool.Set(FleetOf("ci", UpTo(9), 4));
  pool.Submit(9, Needing(1, {.constraints = {.exclusive = true}}));
  EXPECT_EQ(Desired(), 2);
}

TEST_F(Autoscaled, ACanaryGetsAWorkerThoughTheQuotaIsAlwaysFull) {
  pool.Apply(TreeOf({{.path = "root.default", .settings = {.max = Cpus(2)}}}));
  pool.Bring("v1", 2);
  pool.Do(Kind::kCurrent, "v1");
  pool.Route(100);
  pool.Set(FleetOf("ci", UpTo(9), 1, {"app", "v2"}));
  pool.Step();
  pool.RampTo("v2", 50);
  EXPECT_EQ(Desired(), 1);
}

TEST_F(Autoscaled, WorkersThatAreDisabledByLabelAreNotMadeUpFor) {
  FleetSpec spec = FleetOf("ci", UpTo(50, 1));
  spec.made_from.worker.labels = {{"zone", "a"}};
  pool.Set(spec);
  ASSERT_TRUE(pool.core.ChangeWorkers({{"zone", "a"}}, {.disabled = true}));
  pool.Submit(5);
  pool.Run(20s);
  EXPECT_EQ(Desired(), 1);
}

TEST_F(Autoscaled, AGangThatMustShareALabelGrowsOnlyAFleetThatCanHoldIt) {
  for (const auto& [zone, max] : {std::pair("a", 2), std::pair("b", 8)}) {
    FleetSpec spec = FleetOf(zone, UpTo(max));
    spec.made_from.worker.labels = {{"zone", zone}};
    pool.Set(spec);
  }
  pool.SubmitGang({{4, Needing(1)}}, {.same = "zone"});
  EXPECT_EQ(Desired("a"), 0);
  EXPECT_EQ(pool.Run(1s).size(), 4);
}

TEST_F(Autoscaled, PrefetchedTasksAreDemand) {
  pool.Join("static", 1, 10);
  pool.Submit(4);
  pool.Step();
  pool.Set(FleetOf("ci", UpTo(100)));
  EXPECT_EQ(Desired(), 3);
}

TEST_F(Autoscaled, AGangCountsWholeOrNotAtAll) {
  pool.Set(FleetOf("ci", UpTo(4), 2));
  const JobId too_large = pool.SubmitGang({{9, Needing(1)}});
  EXPECT_EQ(Desired(), 0);
  pool.core.Cancel(too_large, {});
  pool.SubmitGang({{3, Needing(1)}}, {.spread = true});
  EXPECT_EQ(Desired(), 3);
  EXPECT_EQ(pool.Run(1s).size(), 3);
}

TEST_F(Autoscaled, AGangMayNeedOtherWorkersToo) {
  pool.Join("static", 3);
  pool.Set(FleetOf("ci", UpTo(2)));
  pool.SubmitGang({{5, Needing(1)}});
  EXPECT_EQ(pool.Run(2s).size(), 5);
}

TEST_F(Autoscaled, TheBestFittingFleetGrowsAndTheRestSpills) {
  FleetSpec gpus = FleetOf("gpu", UpTo(9), 2);
  gpus.made_from.worker.capacity.gpu_millis = 1000;
  pool.Set(gpus);
  pool.Set(FleetOf("large", UpTo(9), 8));
  pool.Set(FleetOf("small", UpTo(3), 2));
  pool.Set(FleetOf("fixed", {.size = 1}, 4));
  pool.Submit(2 + 3 + 4, Needing(2));
  EXPECT_EQ(Desired("small"), 3);
  EXPECT_EQ(Desired("large"), 1);
  EXPECT_EQ(Desired("gpu"), 0);
}

TEST_F(Autoscaled, ItLearnsHowMuchMemoryItsWorkersHave) {
  pool.Set(FleetOf("ci", UpTo(1)));
  const JobId job = pool.Submit(1, Needing(1, {.resources = {.memory_bytes = 100}}));
  EXPECT_EQ(Desired(), 1);
  pool.Join(Offering(pool.Members(MemberPhase::kOrdered).at(0).name, 1,
                     {.capacity = {.memory_bytes = 99}, .fleet = "ci"}));
  pool.Run(40s);
  EXPECT_EQ(Desired(), 0);
  EXPECT_TRUE(pool.core.FindMisfit(job));
}

TEST_F(Autoscaled, EachSideOfARampGrowsItsOwnFleet) {
  pool.Set(FleetOf("old", UpTo(50), 1, {"app", "v1"}));
  pool.Set(FleetOf("new", UpTo(50), 1, {"app", "v2"}));
  pool.Do(Kind::kCurrent, "v1");
  pool.Do(Kind::kRamp, "v2", {.percent = {25}});
  const JobId job = pool.Route(40);
  int ramping = 0;
  for (TaskIndex task = 0; task < 40; ++task) ramping += Ramps(job, task, 25) ? 1 : 0;
  EXPECT_EQ(Desired("new"), ramping);
  EXPECT_EQ(Desired("old"), 40 - ramping);
}

TEST_F(Autoscaled, WhySaysWhatKeepsAnEmptyFleetFromGrowing) {
  pool.Set(FleetOf("ci", UpTo(6), 1, {"app", "v1"}));
  const auto misfit_of = [&](JobId job) { return pool.core.FindMisfit(job).value(); };
  EXPECT_THAT(misfit_of(pool.Route(1)).fix, HasSubstr("muster rollout current app v1"));
  pool.Do(Kind::kCurrent, "v1");
  EXPECT_THAT(misfit_of(pool.Route(1, {}, Needing(4))).sentence,
              HasSubstr("fleet ci have too little cpu"));
  EXPECT_THAT(misfit_of(pool.Route(1, {}, Needing(1, {.untrusted = true}))).fix,
              HasSubstr("trust_users"));
  const JobId gang = pool.SubmitGang({{9, Needing(1)}}, {}, {.routing = {.deployment = "app"}});
  EXPECT_THAT(misfit_of(gang).sentence, HasSubstr("fleet ci may have only 6 workers"));
}

TEST_F(Autoscaled, ASizeByHandHoldsUntilTheFileIsApplied) {
  const FleetSpec spec = FleetOf("ci", UpTo(5));
  pool.Set(spec);
  ASSERT_TRUE(pool.core.ScaleFleet("ci", 1));
  pool.Submit(9);
  EXPECT_EQ(Desired(), 1);
  pool.Set(spec);
  EXPECT_EQ(Desired(), 5);
}

}  // namespace
}  // namespace muster::core
