// Fleets in a whole core: nodes, retirement, faults and updates.
#include "core/fleet_pool.h"

namespace muster::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using Report = ProviderReport::Kind;

class Fleet6 : public testing::Test {
 protected:
  void Begin(Scheduling scheduling = Scheduling::kPacked) {
    pool.Set(FleetOf("ci", {.scheduling = scheduling, .size = 6}));
    pool.Boot({"two", "three", "one", "three", "two", "three"});
  }
  std::string NodesOfGrants(std::uint32_t tasks) {
    pool.Submit(tasks);
    std::string nodes;
    for (const std::string& name : pool.StepTo())
      nodes += pool.core.Workers({.name = name}).at(0).profile.node + " ";
    return nodes;
  }
  FleetPool pool;
};

TEST_F(Fleet6, PackedTasksGoToTheFullestNodes) {
  Begin();
  EXPECT_EQ(NodesOfGrants(6), "three three three two two one ");
}

TEST_F(Fleet6, DistributedTasksSpread) {
  Begin(Scheduling::kDistributed);
  EXPECT_EQ(NodesOfGrants(6), "one two three two three three ");
}

TEST_F(Fleet6, ScaledToThreeItKeepsOneNodeAndItsTask) {
  Begin();
  const JobId job = pool.Submit(1);
  pool.Step();
  EXPECT_EQ(pool.core.ScaleFleet("ci", 3).value().stopping, 3);
  pool.Step();
  EXPECT_THAT(pool.stopping, IsEmpty());
  EXPECT_EQ(
      std::ranges::count_if(pool.changes.orders,
                            [](const Orders& orders) { return orders.close && *orders.close; }),
      3);
  EXPECT_THAT(pool.Nodes(), ElementsAre(Pair("three", 3)));
  EXPECT_EQ(pool.Counts(job).assigned, 1);
  EXPECT_EQ(pool.Fleet().record.reason, "scaled to 3 by hand");
}

TEST(Fleets, ABusyWorkerLeavesWhenItsWorkEndsUnlessItIsWantedAgain) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 1}));
  pool.Boot({}, 5);
  pool.Submit(3);
  const Pool::Given running = pool.Step().at(0);
  ASSERT_TRUE(pool.core.ScaleFleet("ci", 0));
  pool.Run(1s);
  EXPECT_EQ(pool.recalled.size(), 2);
  pool.Obey();
  EXPECT_THAT(pool.Run(100s), IsEmpty());
  EXPECT_EQ(pool.Fleet().draining, 1);

  EXPECT_EQ(pool.core.ScaleFleet("ci", 1).value().busy, 1);
  ASSERT_TRUE(pool.core.DeleteFleet("ci"));
  pool.Finish(running);
  EXPECT_THAT(pool.Run(3s), IsEmpty());
  EXPECT_THAT(pool.core.Fleets("", false), IsEmpty());
  EXPECT_THAT(pool.core.Workers(), IsEmpty());
}

TEST(Fleets, OnlyWorkersThatWereOrderedAndAreStillWantedGetIn) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 1}));
  const std::string name = pool.Members(MemberPhase::kOrdered).at(0).name;
  const auto answer_to = [&](const std::string& worker, const std::string& fleet) {
    pool.Join(Offering(worker, 1, {.fleet = fleet}));
    pool.Step();
    return pool.orders.at(worker).close.value();
  };
  EXPECT_EQ(answer_to("stranger", "ci").error().code, Code::kNotFound);
  EXPECT_EQ(answer_to(name, "").error().code, Code::kAlreadyExists);
  ASSERT_TRUE(pool.core.ScaleFleet("ci", 0));
  EXPECT_TRUE(answer_to(name, "ci"));
  EXPECT_THAT(pool.core.Workers(), IsEmpty());
}

TEST(Fleets, ACrashLoopBacksOffAndAHealthyWorkerEndsThat) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 3}));
  std::vector<int> rounds;
  for (int second = 0; second < 40; ++second) {
    const std::vector<MemberRecord> ordered = pool.Members(MemberPhase::kOrdered);
    if (!ordered.empty()) rounds.push_back(second);
    for (const MemberRecord& member : ordered)
      pool.core.OnProviderReport(
          {.kind = Report::kBroken, .member = member.name, .message = "exited"});
    pool.Run(1s, /*boots=*/false);
  }
  EXPECT_THAT(rounds, ElementsAre(0, 1, 3, 7, 15, 31));
  const JobId job = pool.Submit(1);
  pool.Step();
  EXPECT_THAT(pool.core.Explain(job, {}).sentence,
              HasSubstr("fleet ci tries again in 23s, since ci-"));
  pool.Run(70s);
  EXPECT_EQ(pool.Fleet().record.failures, 0);
  EXPECT_EQ(pool.Fleet().record.problem, "");
}

TEST(Fleets, OneThatIsKnownToBeDeadGetsNoTaskAndLosesItsOwnAtOnce) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 1}, 2));
  pool.Boot();
  const JobId running = pool.Submit(1, Needing(1, {.once = true}));
  const std::string name = pool.Step().at(0).worker;
  pool.core.OnProviderReport({.kind = Report::kBroken, .member = name});
  const JobId next = pool.Submit(1, Needing(1, {.once = true}));
  pool.Step();
  EXPECT_EQ(pool.Counts(running).failed, 1);
  EXPECT_EQ(pool.Counts(next).queued, 1);
}

TEST(Fleets, OneThatNeverConnectsOrIsLostIsStoppedAndReplaced) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 1, .start_timeout = 20s}));
  pool.Run(20s, /*boots=*/false);
  EXPECT_THAT(pool.Fleet().record.problem, HasSubstr("did not connect within 20s"));
  pool.Run(60s);
  const std::string name = pool.Members(MemberPhase::kUp).at(0).name;
  pool.Pass(31s, {});
  EXPECT_EQ(pool.Members(MemberPhase::kStopping).at(0).name, name);
  EXPECT_EQ(pool.Fleet().starting, 1);
}

TEST(Fleets, NothingIsRetiredDuringTheGraceAfterARestart) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.autoscale = Autoscale{.max = 4}, .cooldown = 2s}));
  pool.Submit(2);
  for (const Pool::Given& given : pool.Run(2s)) pool.Finish(given);
  pool.Step();
  Now now = pool.now;
  Core loaded({}, Audit::DurableState(pool.core), now);
  const auto pass = [&](int seconds) {
    for (; seconds > 0; --seconds) {
      loaded.SetTime(now = {now.mono + 1s, now.wall + 1s});
      loaded.Step();
    }
    return loaded.Fleets("ci", false).at(0);
  };
  EXPECT_EQ(pass(20).idle, 2);
  for (SessionId session{}; const WorkerView& worker : pool.core.Workers())
    loaded.OnSync(TakeNext(session), {.hello = Hello{.profile = worker.profile, .connection = 99}});
  EXPECT_EQ(pass(1).idle, 2);
  EXPECT_EQ(pass(2).stopping, 2);
}

// agones-dev/agones#2153
TEST(Fleets, StraysAreGatheredAndTheBufferNeverDips) {
  FleetPool pool;
  FleetSpec spec = FleetOf("ci", UpTo(10, 3));
  pool.Set(spec);
  pool.Boot({"n1", "n2", "n3"});
  pool.Run(60s);
  EXPECT_EQ(pool.Nodes().size(), 3) << "its provider cannot choose a node";

  FleetPool pods;
  spec.made_from.can_choose_node = true;
  pods.Set(spec);
  pods.Boot({"n1", "n2", "n3"});
  for (int second = 0; second < 100; ++second) {
    pods.Run(1s);
    ASSERT_GE(pods.Fleet().idle, 3);
  }
  EXPECT_THAT(pods.Nodes(), ElementsAre(Pair("n3", 3)));
}

TEST(Fleets, ANodeWithNoRoomIsNotTriedAgainSoon) {
  FleetPool pool;
  FleetSpec spec = FleetOf("ci", {.size = 3});
  spec.made_from.can_choose_node = true;
  pool.Set(spec);
  pool.Boot({"n1", "n2", "n2"});
  pool.Run(31s, /*boots=*/false);
  const MemberRecord guest = pool.Members(MemberPhase::kOrdered).at(0);
  EXPECT_EQ(guest.node, "n2");
  pool.core.OnProviderReport({.kind = Report::kNoRoom, .member = guest.name});
  pool.Run(300s, /*boots=*/false);
  EXPECT_EQ(pool.Fleet().members.size(), 3);
  EXPECT_EQ(pool.Fleet().idle, 3);
  EXPECT_EQ(pool.Fleet().record.problem, "");
}

TEST(Fleets, AChangedTemplateRollsAroundARunningTask) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 4}, 1, {"app", "v1"}));
  pool.Do(Kind::kCurrent, "v1");
  pool.Boot();
  pool.Route(1);
  const Pool::Given running = pool.Run(1s).at(0);
  EXPECT_EQ(pool.Set(FleetOf("ci", {.size = 4}, 1, {"app", "v1"})).starting, 0);
  pool.Set(FleetOf("ci", {.size = 4}, 1, {"app", "v2"}));
  for (int second = 0; second < 10; ++second) {
    const FleetView fleet = pool.Fleet();
    ASSERT_GE(fleet.idle + fleet.busy, 3);
    ASSERT_LE(fleet.idle + fleet.busy + fleet.starting + fleet.draining, 5);
    pool.Run(1s);
  }
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v1", 1), Pair("v2", 4)));
  pool.Finish(running);
  pool.Run(2s);
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v2", 4)));

  // v1 is still current, so its work brings it back, and its template stays for an undo.
  pool.Route(1);
  pool.Finish(pool.Run(3s).at(0));
  pool.Do(Kind::kCurrent, "v2");
  pool.Run(40s);
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v2", 4)));
  EXPECT_EQ(pool.Fleet().record.templates.size(), 2);
  pool.RampTo("v3", 0);
  pool.Run(1s);
  EXPECT_EQ(pool.Fleet().record.templates.size(), 1);
}

// v1 is current, and the fleet has just been given v2.
class Updated : public testing::Test {
 protected:
  std::vector<Pool::Given> Begin(const FleetPolicy& policy, std::uint32_t tasks = 0) {
    pool.Set(FleetOf("ci", policy, 1, {"app", "v1"}));
    pool.Do(Kind::kCurrent, "v1");
    if (tasks > 0) pool.Route(tasks);
    std::vector<Pool::Given> running = pool.Run(40s);
    pool.Set(FleetOf("ci", policy, 1, {"app", "v2"}));
    return running;
  }
  FleetPool pool;
};

TEST_F(Updated, LongTasksOnOldWorkersDoNotKeepItFromGrowing) {
  ASSERT_EQ(Begin(UpTo(100), 10).size(), 10);
  pool.Do(Kind::kCurrent, "v2");
  pool.Route(5);
  EXPECT_EQ(pool.Run(10s).size(), 5);
}

TEST_F(Updated, AGangOfTheOldVersionGetsAllThatItNeeds) {
  Begin({.size = 4});
  pool.SubmitGang({{4, Needing(1)}}, {}, {.routing = {.deployment = "app"}});
  EXPECT_EQ(pool.Run(10s).size(), 4);
}

TEST_F(Updated, ASmallCanaryTakesASmallShare) {
  Begin({.size = 8}, 5000);
  pool.RampTo("v2", 5);
  pool.Run(5s);
  EXPECT_EQ(pool.Fleet().record.reason, "7 for app:v1, which is still in use, and 1 for app:v2");
}

TEST_F(Updated, ItCanGoBackFromARampOfAllKeys) {
  Begin({.size = 2});
  pool.RampTo("v2", 100);
  pool.Run(60s);
  pool.Do(Kind::kUndo);
  pool.Route(1);
  EXPECT_EQ(pool.Run(5s).size(), 1);
}

TEST_F(Updated, ATrickleOfWorkKeepsOneOldWorker) {
  Begin({.size = 3});
  pool.Run(10s);
  std::set<std::string> workers;
  for (int i = 0; i < 20; ++i) {
    pool.Route(1);
    const Pool::Given given = pool.Run(5s).at(0);
    workers.insert(given.worker);
    pool.Finish(given);
    pool.Run(5s);
  }
  EXPECT_EQ(workers.size(), 1);
}

TEST_F(Updated, ANewVersionThatCrashesDoesNotHoldBackTheOld) {
  Begin({.autoscale = Autoscale{.min = 1, .max = 9}});
  for (int second = 0; second < 80; ++second) {
    for (const MemberRecord& member : pool.Members(MemberPhase::kOrdered))
      pool.core.OnProviderReport({.kind = Report::kBroken, .member = member.name});
    pool.Run(1s, /*boots=*/false);
  }
  ASSERT_TRUE(pool.Fleet().next_start_at);
  pool.Route(3);
  EXPECT_EQ(pool.Run(3s).size(), 3);
}

TEST(Fleets, AnUpdateKeepsWorkersForWorkThatIsPinnedToTheOldVersion) {
  FleetPool pool;
  pool.Set(FleetOf("ci", {.size = 4}, 1, {"app", "v1"}));
  pool.Boot();
  const JobId job = pool.Route(1, {.pinned = "v1"}, Needing(1), {.delay = 1h});
  pool.Set(FleetOf("ci", {.size = 4}, 1, {"app", "v2"}));
  pool.Run(100s);
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v1", 1), Pair("v2", 3)));
  EXPECT_EQ(pool.Fleet().record.reason, "1 for app:v1, which is still in use, and 3 for app:v2");
  pool.core.Cancel(job, {});
  pool.Run(5s);
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v2", 4)));
}

// temporalio/temporal-worker-controller#573
TEST(Fleets, AVersionKeepsAWorkerForItsPinnedJobUnlessItIsScaledByHand) {
  FleetPool pool;
  pool.Set(FleetOf("ci", UpTo(5), 1, {"app", "v1"}));
  pool.Set(FleetOf("next", UpTo(5), 1, {"app", "v2"}));
  pool.Do(Kind::kCurrent, "v1");
  pool.Route(3, {.pin = true}, Needing(1, {.backoff = 1h, .retries = 1}));
  const std::vector<Pool::Given> grants = pool.Run(2s);
  ASSERT_EQ(grants.size(), 3);
  for (const Pool::Given& given : grants) pool.Finish(given, Reason::kExit);
  pool.Do(Kind::kCurrent, "v2");
  pool.Run(100s);
  EXPECT_THAT(pool.Versions(), ElementsAre(Pair("v1", 1)));
  ASSERT_TRUE(pool.core.ScaleFleet("ci", 0));
  pool.Run(2s);
  EXPECT_THAT(pool.Versions(), IsEmpty());
}

}  // namespace
}  // namespace muster::core
