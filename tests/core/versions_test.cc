// The life of versions, and the guards on changes.
#include "core/versioned_pool.h"

namespace muster::core {
namespace {

using enum VersionStatus;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Versions : public testing::Test {
 protected:
  Versions() {
    for (const char* version : {"v1", "v2"}) pool.Bring(version, 1);
    pool.Do(Kind::kCurrent, "v1");
  }
  [[nodiscard]] Ramp ramp() const { return pool.App().record.ramp; }

  VersionedPool pool{{.max_versions = 3}};
};

TEST_F(Versions, GoFromInactiveToDrained) {
  EXPECT_THAT(pool.Statuses(), ElementsAre(Pair("v1", kCurrent), Pair("v2", kInactive)));
  pool.RampTo("v2", 0);
  EXPECT_EQ(pool.Version("v2").status, kRamping);
  pool.Route(1);
  const Pool::Given running = pool.Step().at(0);
  pool.Do(Kind::kCurrent, "v2");
  EXPECT_EQ(ramp(), Ramp{.current = "v2"});
  EXPECT_EQ(pool.Version("v1").status, kDraining);
  pool.Say("v1", {.finished = {{.attempt = running.grant.attempt, .outcome = {.ran = 3s}}}});
  EXPECT_EQ(pool.Version("v1").status, kDrained);
  EXPECT_EQ(pool.Version("v1").record.lifetime, (Sample{.attempts = 1}));
  EXPECT_EQ(pool.Version("v1").record.ran, 3s);
  pool.Step();
  EXPECT_EQ(pool.changes.jobs.at(0).events.at(0).version, "v1");
}

// temporalio/temporal-worker-controller#573
TEST_F(Versions, OneWithPinnedWorkIsDrainingFromTheInstantItIsDemoted) {
  const JobId job = pool.Route(1, {.pinned = "v1"}, Needing(1), {.delay = 1h});
  const DeploymentView answer = pool.Try(Kind::kCurrent, "v2").value().deployment;
  EXPECT_EQ(answer.versions.at(0).status, kDraining);
  EXPECT_EQ(answer.versions.at(0).pinned_jobs, 1);
  pool.core.Cancel(job, std::nullopt);
  EXPECT_EQ(pool.Version("v1").status, kDrained);
}

// temporalio/temporal#10737
TEST_F(Versions, AtTheCapTheOldestDrainedOneGoes) {
  pool.Jump(1s, 1s);
  pool.Bring("a3", 1);
  pool.Do(Kind::kCurrent, "v2");
  pool.Do(Kind::kCurrent, "a3");
  pool.Dismiss("v1");
  pool.Route(1, {.pinned = "v1"}, Needing(1), {.delay = 1s});
  pool.Bring("v4", 1);
  pool.Step();
  EXPECT_THAT(pool.orders.at("v4").close.value().error().message,
              HasSubstr("v1 has 1 pinned job, v2 has 1 worker, a3 is current"));

  pool.core.Cancel(JobId{1}, std::nullopt);
  pool.Dismiss("v2");
  pool.Bring("v4", 1);
  EXPECT_THAT(pool.Statuses(),
              ElementsAre(Pair("a3", kCurrent), Pair("v2", kDrained), Pair("v4", kInactive)));
  EXPECT_EQ(pool.App().record.history.back().sentence, "forgot v1 to make room for v4");
}

// temporalio/temporal#11539
TEST_F(Versions, ForgettingIsOneCommitAndCanBeRepeated) {
  pool.Dismiss("v2");
  pool.Step();
  EXPECT_TRUE(pool.Do(Kind::kForget, "v2"));
  pool.Step();
  EXPECT_THAT(pool.changes.forgotten_versions, ElementsAre(Target{"app", "v2"}));
  EXPECT_EQ(pool.changes.deployments.at(0).history.back().kind, Kind::kForget);
  EXPECT_FALSE(pool.Do(Kind::kForget, "v2"));
  EXPECT_THAT(pool.Statuses(), ElementsAre(Pair("v1", kCurrent)));
}

TEST_F(Versions, RowsThatARepairHasLostAreMadeAnew) {
  pool.Step();
  Snapshot snapshot = Audit::DurableState(pool.core);
  snapshot.workers.clear();
  snapshot.versions.clear();
  const Core loaded({}, snapshot, pool.now);
  EXPECT_TRUE(Audit::Recount(loaded));
  EXPECT_EQ(loaded.Deployments("app").at(0).versions.at(0).status, kCurrent);
}

TEST_F(Versions, OnlyPinnedWorkCanBeForcedToBeForgotten) {
  const RolloutChange force{.force = true};
  EXPECT_THAT(pool.Refusal(Kind::kForget, "v1", force), HasSubstr("is current"));
  EXPECT_THAT(pool.Refusal(Kind::kForget, "v2", force), HasSubstr("has 1 worker"));
  pool.Dismiss("v2");
  const JobId job = pool.Route(1, {.pinned = "v2"});
  EXPECT_THAT(pool.Refusal(Kind::kForget, "v2"),
              AllOf(HasSubstr("1 pinned job"), HasSubstr("--force")));
  EXPECT_TRUE(pool.Do(Kind::kForget, "v2", force));
  pool.Bring("v2", 1);
  EXPECT_EQ(pool.Step().at(0).job, job);
}

TEST_F(Versions, RoutingToNoWorkersNeedsForceAndLeavesNothingBehind) {
  for (const Kind kind : {Kind::kCurrent, Kind::kRamp, Kind::kStart}) {
    EXPECT_THAT(pool.Refusal(kind, "v3", {.percent = {5}, .plan = {.steps = {{5}}}}),
                HasSubstr("app:v3 has no worker"));
  }
  EXPECT_EQ(pool.Statuses().size(), 2);
  pool.RampTo("v3", 5);
  EXPECT_TRUE(pool.Do(Kind::kRamp, "v3", {.percent = {6}}));
  EXPECT_THAT(pool.Try(Kind::kCurrent, "").value().warning, HasSubstr("no worker"));
  EXPECT_EQ(ramp(), (Ramp{.ramping = "v3", .percent = {6}}));
}

TEST_F(Versions, RoutingAwayFromAHandlerWithABacklogNeedsForce) {
  pool.Join(VersionedPool::Of("v3", 1, {.handlers = {"resize"}}));
  pool.Route(1, {.pinned = "v1"}, Needing(1, {.handler = "crop"}));
  pool.Route(5, {}, Needing(1, {.handler = "resize"}));
  EXPECT_THAT(pool.Refusal(Kind::kCurrent, "v2"), HasSubstr("the handler resize"));
  EXPECT_TRUE(pool.Do(Kind::kCurrent, "v3"));
  EXPECT_TRUE(pool.Do(Kind::kCurrent, "v2", {.force = true}));
}

TEST_F(Versions, TheCurrentOneCannotRamp) {
  EXPECT_THAT(pool.Refusal(Kind::kRamp, "v1", {.percent = {5}}), HasSubstr("is current"));
  pool.RampTo("v2", 5);
  pool.RampTo("", 0);
  EXPECT_EQ(ramp(), Ramp{.current = "v1"});
}

TEST_F(Versions, AStaleRevisionIsRefusedUnlessItIsARepeat) {
  const std::uint64_t seen = pool.App().record.revision;
  const RolloutChange ours{.percent = {10}, .revision = seen, .user = "ops"};
  EXPECT_TRUE(pool.Do(Kind::kRamp, "v2", ours));
  EXPECT_FALSE(pool.Do(Kind::kRamp, "v2", ours));
  EXPECT_THAT(pool.Refusal(Kind::kRamp, "v2", {.percent = {50}, .revision = seen}),
              HasSubstr("ops ramped v2 to 10%"));
  EXPECT_EQ(pool.App().record.revision, seen + 1);
  EXPECT_EQ(ramp().percent, Percent{10});
}

TEST_F(Versions, UndoGoesBackOnce) {
  pool.RampTo("v2", 10);
  for (const bool is_first : {true, false}) EXPECT_EQ(pool.Do(Kind::kUndo), is_first);
  EXPECT_EQ(ramp(), Ramp{.current = "v1"});
  pool.Do(Kind::kCurrent, "v2");
  for (const bool is_first : {true, false}) EXPECT_EQ(pool.Do(Kind::kUndo), is_first);
  EXPECT_EQ(ramp(), Ramp{.current = "v1"});
}

TEST_F(Versions, AMistypedDeploymentIsNotUndoneInSilence) {
  const auto undone = pool.core.ChangeRollout({.kind = Kind::kUndo, .target = {"apq"}});
  EXPECT_EQ(undone.error().code, Code::kNotFound);
}

TEST_F(Versions, WorkPinnedToOneThatHasNotAppearedIsShownAndHoldsUpNobody) {
  pool.Route(3, {.pinned = "v9"});
  const JobId job = pool.Route(2);
  pool.Step();
  EXPECT_EQ(pool.Version("v9").backlog, 3);
  EXPECT_THAT(pool.Refusal(Kind::kForget, "v9"), HasSubstr("1 pinned job"));
  EXPECT_THAT(pool.core.Explain(job, 1).sentence, HasSubstr("it is next"));
}

TEST_F(Versions, HistoryAndDeploymentsAreBounded) {
  for (int i = 1; i <= 150; ++i) pool.RampTo("v2", static_cast<float>(i) / 2);
  EXPECT_EQ(pool.App().record.history.size(), kRolloutHistory);
  const auto route = [&](std::size_t name, const std::string& version) {
    return pool.core.ChangeRollout({.target = {std::to_string(name), version}, .force = true});
  };
  for (std::size_t i = 1; i < kMaxDeployments; ++i) ASSERT_TRUE(route(i, "v1"));
  EXPECT_FALSE(route(0, "v1"));
  ASSERT_TRUE(route(7, ""));
  EXPECT_TRUE(route(0, "v1"));
  pool.Step();
  EXPECT_THAT(pool.changes.forgotten_deployments, ElementsAre("7"));
}

}  // namespace
}  // namespace muster::core
