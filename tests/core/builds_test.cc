// Jobs that gain tasks, workers that fail by their own fault, and the pull of inputs.
#include <gmock/gmock.h>

#include "core/pool.h"

namespace muster::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

NewJob Action(const Policy& policy = Needing(1), std::string target = "", Footprint inputs = {}) {
  return {.queue = "root.default",
          .groups = {{.policy = policy}},
          .footprint = std::move(inputs),
          .build_target = std::move(target)};
}

JobId Begin(Pool& pool, NewJob action = Action()) {
  return pool.core.Submit(std::move(action)).value();
}

Phase PhaseOf(const Pool& pool, JobId id) { return pool.core.FindJob(id).value().phase; }

TEST(Builds, StayOpenBetweenActionsAndOpenAgainOnceClosed) {
  Pool pool;
  pool.Join("w", 1);
  const JobId build = Begin(pool);
  pool.Finish(pool.Step().at(0));
  pool.Pass(4s, {"w"});
  EXPECT_EQ(PhaseOf(pool, build), Phase::kLive);

  EXPECT_EQ(pool.core.Extend(build, Action()), 1);
  pool.Finish(pool.Pass(9s, {"w"}).at(0));
  const WallTime last_end = pool.now.wall;
  pool.Pass(5s, {"w"});
  EXPECT_EQ(PhaseOf(pool, build), Phase::kDone);
  EXPECT_EQ(pool.core.FindJob(build)->finished_at, last_end);

  EXPECT_EQ(pool.core.Extend(build, Action(Needing(1, {.time_limit = 1s}))), 2);
  EXPECT_EQ(pool.Step().at(0).grant.task, 2);
  EXPECT_EQ(pool.Counts(build), (TaskCounts{.assigned = 1, .succeeded = 2}));
}

TEST(Builds, TakeNoActionPastTheLimit) {
  Pool pool;
  const JobId build = Begin(pool);
  pool.core.parts().jobs[build].record.tasks = 100'000'000;
  EXPECT_THAT(pool.core.Extend(build, Action()).error().message, HasSubstr("100000000 actions"));
}

TEST(Builds, KeepOnlyTheGroupsThatAreInFlight) {
  Pool pool;
  pool.Join("w", 2);
  const JobId build = Begin(pool);
  const Pool::Given long_one = pool.Step().at(0);
  for (int i = 1; i <= 100; ++i) {
    ASSERT_TRUE(pool.core.Extend(build, Action(Needing(1, {.time_limit = (1 + i % 2) * 1s}))));
    pool.Finish(pool.Step().at(0));
  }
  pool.Step();
  EXPECT_EQ(pool.core.parts().jobs[build].groups.size(), 2);
  pool.Finish(long_one);
  EXPECT_EQ(pool.Counts(build), TaskCounts{.succeeded = 101});
}

TEST(Builds, ActionsThatAreAlikeShareAGroup) {
  Pool pool;
  const JobId build = Begin(pool);
  for (int i = 0; i < 9; ++i) ASSERT_TRUE(pool.core.Extend(build, Action()));
  pool.Step();
  EXPECT_EQ(pool.changes.groups.back().first, 0);
  EXPECT_EQ(pool.changes.groups.back().count, 10);
}

TEST(Builds, RememberTheirLatestTargets) {
  Pool pool;
  const JobId build = Begin(pool, Action(Needing(1), "//:a"));
  for (const char* target : {"//:b", "", "//:a"})
    ASSERT_TRUE(pool.core.Extend(build, Action(Needing(1), target)));
  EXPECT_THAT(pool.core.FindJob(build)->build->targets, ElementsAre("//:a", "//:b"));
  for (int i = 0; i < 99; ++i)
    ASSERT_TRUE(pool.core.Extend(build, Action(Needing(1), std::to_string(i))));
  EXPECT_EQ(pool.core.FindJob(build)->build->targets.size(), kBuildTargets);
}

TEST(Builds, TakeNoMoreOnceCancelledAsAWhole) {
  Pool pool;
  const JobId build = Begin(pool);
  pool.core.Cancel(build, 0);
  ASSERT_TRUE(pool.core.Extend(build, Action()));
  EXPECT_EQ(pool.core.Cancel(build, std::nullopt).cancelled, 1);
  EXPECT_EQ(PhaseOf(pool, build), Phase::kDone);
  EXPECT_EQ(pool.core.Extend(build, Action()).error().code, Code::kCancelled);
  EXPECT_THAT(pool.core.Retry(build, {.cancelled = true}, {}).error().message, HasSubstr("build"));
  pool.Step();
}

TEST(Builds, GoOnInAQueueThatIsDraining) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.default"}}));
  const JobId build = Begin(pool);
  pool.Apply(TreeOf({{.path = "root.other"}}));
  EXPECT_FALSE(pool.core.Submit(Action()));
  EXPECT_EQ(pool.core.Extend(build, Action()), 1);
}

TEST(Builds, ReturnToTheirQueueAfterALullUnlessItIsGone) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.default"}, {.path = "root.other"}}));
  const Owner owner{.is_admin = true};
  const std::map<std::string, std::string> tags;
  const Applicant applicant{.owner = owner, .asked_queue = "", .tags = tags};
  JobRecord build{.queue = "root.other", .phase = Phase::kDone};
  EXPECT_EQ(pool.core.PlaceAction(build, applicant), "root.other");
  build.queue = "root.gone";
  EXPECT_EQ(pool.core.PlaceAction(build, applicant), "root.default");
}

TEST(Builds, DoNotLeapAheadWithAnActionThatHasAShortTimeout) {
  Pool pool;
  const JobId build = Begin(pool, Action(Needing(1, {.time_limit = 10min})));
  const Duration before = pool.core.FindJob(build)->handicap;
  ASSERT_TRUE(pool.core.Extend(build, Action(Needing(1, {.time_limit = 1s}))));
  EXPECT_EQ(pool.core.FindJob(build)->handicap, before);
}

TEST(Builds, AShortOneOvertakesALongOne) {
  Pool pool;
  pool.Join("w", 1);
  const NewJob action = Action(Needing(1, {.time_limit = 10min}));
  const JobId large = Begin(pool, action);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(pool.core.Extend(large, action));
  const Pool::Given first = pool.Pass(60s, {"w"}).at(0);
  const JobId small = Begin(pool, action);
  pool.Finish(first);
  EXPECT_EQ(pool.Step().at(0).job, small);
}

TEST(Stranded, AnActionThatNoWorkerCouldRunFailsWithWhatIsOnOffer) {
  Pool pool;
  pool.Join(Offering("w", 2, {.labels = {{"image", "sha-1"}}}));
  const JobId build =
      Begin(pool, Action(Needing(1, {.constraints = {.where = {{"image", {"sha-2"}}}}})));
  ASSERT_TRUE(pool.core.Extend(build, Action()));
  const JobId ordinary = pool.Submit(1, Needing(3));
  EXPECT_EQ(pool.Pass(60s, {"w"}).size(), 1);
  EXPECT_EQ(pool.Counts(build).failed, 0);
  pool.Pass(1s, {"w"});
  EXPECT_EQ(pool.Counts(build), (TaskCounts{.assigned = 1, .failed = 1}));
  EXPECT_EQ(pool.LastReason(), Reason::kNotStartedInTime);
  EXPECT_THAT(pool.changes.jobs.back().events.back().outcome.message,
              AllOf(HasSubstr("image=sha-2"), HasSubstr("On offer: at most cpu 2; image=sha-1")));
  EXPECT_EQ(pool.Counts(ordinary).queued, 1);
}

TEST(Stranded, NotBehindBusyWorkersNorIfOneComesInTime) {
  Pool pool;
  pool.Join("small", 1);
  const JobId build = Begin(pool);
  ASSERT_TRUE(pool.core.Extend(build, Action()));
  ASSERT_TRUE(pool.core.Extend(build, Action(Needing(2))));
  pool.Pass(50s, {"small"});
  pool.Join(Offering("large", 2));
  pool.Pass(300s, {"small", "large"});
  EXPECT_EQ(pool.Counts(build), (TaskCounts{.queued = 1, .assigned = 2}));
}

void Fault(Pool& pool, const Pool::Given& given) {
  pool.Say(given.worker,
           {.finished = {{.attempt = given.grant.attempt,
                          .outcome = {.reason = Reason::kWorkerLost, .message = "no disk"}}}});
}

TEST(Faults, TheTaskMovesAndTheWorkerIsSetAside) {
  Pool pool;
  pool.Join("bad", 1);
  pool.Join("good", 1);
  pool.Submit(1);
  Fault(pool, pool.Step().at(0));
  pool.Submit(1);
  EXPECT_THAT(pool.StepTo(), ElementsAre("good"));
  EXPECT_EQ(pool.core.Workers({.name = "bad"}).at(0).state, WorkerState::kDisabled);
  EXPECT_EQ(pool.core.Workers({.name = "bad"}).at(0).fault, "no disk");
}

TEST(Faults, EachInARowCostsTwiceAsLongAndTheTriesAreBounded) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(1, Needing(1, {.lost_retries = 3}));
  Fault(pool, pool.Step().at(0));
  for (const Duration pause : {5s, 10s, 20s}) {
    EXPECT_THAT(pool.Pass(pause - 1s, {"w"}), IsEmpty());
    Fault(pool, pool.Pass(1s, {"w"}).at(0));
  }
  EXPECT_EQ(pool.Counts(job).failed, 1);

  pool.Submit(2, Needing(1, {.lost_retries = 3}));
  pool.Finish(pool.Pass(40s, {"w"}).at(0));
  Fault(pool, pool.Step().at(0));
  EXPECT_EQ(pool.Pass(5s, {"w"}).size(), 1);
}

TEST(Faults, ARestartLiftsThemButNeverAnOperatorsWord) {
  for (const bool is_disabled : {false, true}) {
    Pool pool;
    pool.Join("w", 1);
    pool.Submit(1, Needing(1, {.lost_retries = 3}));
    const Pool::Given given = pool.Step().at(0);
    ASSERT_TRUE(pool.core.ChangeWorker("w", {.disabled = is_disabled}));
    Fault(pool, given);
    pool.Disconnect("w");
    WorkerProfile reborn = Offering("w", 1);
    reborn.incarnation = 2;
    pool.Join(reborn);
    EXPECT_EQ(pool.Step().empty(), is_disabled);
    EXPECT_THAT(pool.Pass(10s, {"w"}), IsEmpty());
  }
}

const Input kToolchain{.key = BlobKey{1}, .bytes = 1000};
const Input kLibrary{.key = BlobKey{2}, .bytes = 10};

// Of four idle workers that are alike, "c" has had the toolchain and "d" has made the library.
void Stock(Pool& pool) {
  for (const char* name : {"a", "b", "c", "d"}) pool.Join(name, 2);
  pool.Submit(2, Needing(2));
  pool.Submit(1, Needing(2), {.footprint = {kToolchain}});
  pool.Submit(1, Needing(2));
  for (const Pool::Given& given : pool.Step()) {
    Report report{.attempt = given.grant.attempt};
    if (given.worker == "d") report.kept = {kLibrary.key};
    pool.Say(given.worker, {.finished = {report}});
  }
}

TEST(Inputs, AmongEqualFitsTheWorkerWithMostOfThemIsChosen) {
  Pool pool;
  Stock(pool);
  const JobId build = Begin(pool, Action(Needing(2), "", {kLibrary, kToolchain}));
  ASSERT_TRUE(pool.core.Extend(build, Action(Needing(2), "", {kLibrary, kToolchain})));
  ASSERT_TRUE(pool.core.Extend(build, Action(Needing(2), "", {kToolchain})));
  EXPECT_THAT(pool.StepTo(), ElementsAre("c", "d", "a"));
}

TEST(Inputs, ABetterFitComesFirst) {
  Pool pool;
  Stock(pool);
  pool.Submit(1);
  pool.Submit(1, Needing(1), {.footprint = {kToolchain}});
  EXPECT_THAT(pool.StepTo(), ElementsAre("a", "a"));
}

TEST(Inputs, NeverDrawATaskToAWorkerThatDoesNotSuitIt) {
  Pool pool;
  Stock(pool);
  pool.Join(Offering("e", 2, {.labels = {{"rack", "7"}}}));
  pool.Submit(1, Needing(2, {.constraints = {.where = {{"rack", {"7"}}}}}),
              {.footprint = {kToolchain}});
  ASSERT_TRUE(pool.core.ChangeWorker("d", {.disabled = true}));
  pool.Submit(1, Needing(2), {.footprint = {kLibrary}});
  EXPECT_THAT(pool.StepTo(), ElementsAre("e", "a"));
}

}  // namespace
}  // namespace muster::core
