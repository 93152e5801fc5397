// Rollouts that walk their steps by themselves.
#include <functional>

#include "core/versioned_pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

using testing::HasSubstr;

const RolloutPlan kPlan{.steps = {{5}, {25}, {100}}, .every = 10s};

class Trial {
 public:
  using Fails = std::function<bool(const Pool::Given&)>;

  explicit Trial(const RolloutPlan& plan = kPlan, std::int64_t cpus = 50) {
    for (const char* version : {"v1", "v2"}) pool.Bring(version, cpus);
    pool.Do(Kind::kCurrent, "v1");
    pool.Do(Kind::kStart, "v2", {.plan = plan});
  }

  // For each second: the tasks that were granted end, and new ones are.
  void Run(Duration time, const Fails& fails) {
    for (; time > 0s; time -= 1s) {
      for (const Pool::Given& given : running_)
        pool.Finish(given, fails(given) ? Reason::kExit : Reason::kNone);
      running_ = pool.Pass(1s, {"v1", "v2"});
    }
  }
  [[nodiscard]] Ramp ramp() const { return pool.App().record.ramp; }
  [[nodiscard]] RolloutEvent last() const { return pool.App().record.history.back(); }

  VersionedPool pool;

 private:
  std::vector<Pool::Given> running_;
};

bool Never(const Pool::Given& /*given*/) { return false; }
bool OnTheCanary(const Pool::Given& given) { return given.worker == "v2"; }

TEST(Rollout, AGoodCanaryWalksItsStepsAndBecomesCurrent) {
  Trial trial;
  trial.pool.Route(100'000);
  trial.Run(9s, Never);
  EXPECT_EQ(trial.pool.App().waiting_for, "another 1s");
  for (const float percent : {5.0F, 25.0F, 100.0F}) {
    EXPECT_EQ(trial.ramp().percent, Percent{percent});
    trial.Run(10s, Never);
  }
  EXPECT_EQ(trial.ramp(), Ramp{.current = "v2"});
  EXPECT_EQ(trial.last().kind, Kind::kPromote);
  EXPECT_FALSE(trial.pool.Do(Kind::kStart, "v2", {.plan = kPlan}));
  trial.pool.Do(Kind::kUndo);
  EXPECT_EQ(trial.ramp(), Ramp{.current = "v1"});
}

TEST(Rollout, AStepWithTooLittleEvidenceWaits) {
  Trial trial;
  trial.pool.Route(100, {.pinned = "v2"});
  trial.Run(60s, Never);
  EXPECT_EQ(trial.ramp().percent, Percent{5});
  EXPECT_EQ(trial.pool.App().waiting_for, "20 more attempts on v2");
  EXPECT_GT(trial.pool.core.TimeToNextStep(), 0s);
  trial.pool.Route(1000);
  trial.Run(2s, Never);
  EXPECT_EQ(trial.ramp().percent, Percent{25});
}

TEST(Rollout, ACanaryThatFailsEverythingGoesAtOnceAndCostsNoTask) {
  for (const float percent : {5.0F, 100.0F}) {
    Trial trial({.steps = {{percent}}, .every = 1h});
    const JobId job = trial.pool.Route(1000, {}, Needing(1, {.retries = 1}));
    trial.Run(40s, OnTheCanary);
    EXPECT_EQ(trial.ramp(), Ramp{.current = "v1"});
    EXPECT_THAT(trial.last().sentence, HasSubstr("withdrew v2"));
    EXPECT_EQ(trial.pool.Counts(job).succeeded, 1000);
    EXPECT_FALSE(trial.pool.Do(Kind::kUndo));
  }
}

TEST(Rollout, OneThatBeginsWithEveryKeyIsComparedWithThePast) {
  Trial trial;
  trial.pool.Do(Kind::kUndo);
  trial.pool.Route(50);
  trial.Run(2s, Never);
  trial.pool.Do(Kind::kStart, "v2", {.plan = {.steps = {{100}}, .every = 1h}});
  trial.pool.Route(50);
  trial.Run(2s, OnTheCanary);
  EXPECT_EQ(trial.last().kind, Kind::kWithdraw);
}

TEST(Rollout, ARetryLeavesTheCanaryOnlyDuringARollout) {
  Trial trial({.steps = {{100}}, .every = 1h});
  const JobId job = trial.pool.Route(1);
  trial.Run(2s, OnTheCanary);
  ASSERT_EQ(trial.pool.core.Retry(job, {.failed = true}, {}), 1);
  const Pool::Given retried = trial.pool.Step().at(0);
  EXPECT_EQ(retried.worker, "v1");
  trial.pool.Finish(retried, Reason::kExit);
  trial.pool.RampTo("v2", 100);
  ASSERT_EQ(trial.pool.core.Retry(job, {.failed = true}, {}), 1);
  EXPECT_EQ(trial.pool.Step().at(0).worker, "v2");
}

TEST(Rollout, AnOutageOfBothVersionsIsNotBlamedOnTheCanary) {
  Trial trial({.steps = {{50}}, .every = 1h});
  trial.pool.Route(2000);
  trial.Run(10s, Never);
  trial.Run(10s, [](const Pool::Given&) { return true; });
  EXPECT_EQ(trial.last().kind, Kind::kStart);
}

TEST(Rollout, ALostWorkerIsOneFailure) {
  Trial trial({.steps = {{50}}, .every = 1h});
  trial.pool.Route(1000, {}, Needing(1, {.lost_retries = 1}));
  trial.pool.Step();
  trial.pool.Pass(40s, {"v1"});
  EXPECT_EQ(trial.pool.Version("v2").record.trial, (Sample{1, 1}));
}

TEST(Rollout, ACanaryThatKeepsWorkWaitingWithNoWorkerGoes) {
  Trial trial;
  trial.pool.Dismiss("v2");
  trial.pool.Pass(400s, {"v1"});
  trial.pool.Route(200);
  trial.pool.Pass(299s, {"v1"});
  EXPECT_EQ(trial.last().kind, Kind::kStart);
  trial.pool.Pass(2s, {"v1"});
  EXPECT_THAT(trial.last().sentence, HasSubstr("tasks have waited 5m"));
}

TEST(Rollout, APausedOneStaysButIsStillWatched) {
  Trial trial;
  trial.pool.Route(100'000);
  for (const bool is_first : {true, false}) EXPECT_EQ(trial.pool.Do(Kind::kPause), is_first);
  trial.Run(15s, Never);
  EXPECT_EQ(trial.ramp().percent, Percent{5});
  trial.pool.Do(Kind::kResume);
  trial.Run(1s, Never);
  EXPECT_EQ(trial.ramp().percent, Percent{25});
  trial.pool.Do(Kind::kPause);
  trial.Run(3s, OnTheCanary);
  EXPECT_EQ(trial.last().kind, Kind::kWithdraw);
}

TEST(Rollout, ASecondStartIsARepeatOrIsRefusedAndAnOperatorTakesOver) {
  Trial trial;
  EXPECT_FALSE(trial.pool.Do(Kind::kStart, "v2", {.plan = kPlan}));
  EXPECT_THAT(trial.pool.Refusal(Kind::kStart, "v2", {.plan = {.steps = {{50}}}}),
              HasSubstr("under way"));
  trial.pool.RampTo("v2", 5);
  EXPECT_FALSE(trial.pool.App().record.rollout);
  EXPECT_THAT(trial.pool.Refusal(Kind::kPause), HasSubstr("no rollout"));
}

struct Ending {
  bool was_withdrawn = false;
  std::int64_t on_canary = 0;  // Attempts.
};

// A whole rollout through a core that is not audited, and is stepped after every few attempts.
// The current version fails 5% of them.
Ending Play(std::uint64_t seed, std::uint32_t canary_percent, Duration every) {
  Dice dice(seed);
  Trial trial({.steps = kPlan.steps, .every = every}, 4);
  Core& core = trial.pool.core;
  trial.pool.Route(100'000, {.key = fmt::format("{}-{{task}}", seed), .is_sweep = true});
  const auto& rolling_out = core.parts().deployments.rolling_out();
  for (int step = 0; step < 2000 && !rolling_out.empty(); ++step) {
    trial.pool.Jump(1ms, 1ms);
    core.Step();
    for (const Orders& orders : core.TakeChanges().orders) {
      const std::uint32_t percent = orders.session == SessionId{1} ? 5 : canary_percent;
      Sync sync;
      for (const Assignment& assignment : orders.assignments) {
        for (const Grant& grant : assignment.grants) {
          const Reason reason = dice.Below(100) < percent ? Reason::kExit : Reason::kNone;
          sync.finished.push_back({.attempt = grant.attempt, .outcome = {.reason = reason}});
        }
      }
      core.OnSync(orders.session, sync);
    }
  }
  return {trial.last().kind == Kind::kWithdraw, trial.pool.Version("v2").record.lifetime.attempts};
}

TEST(Rollout, AnEqualCanaryIsWithdrawnInUnderOneRunOfAHundred) {
  constexpr int kRuns = 300;
  int withdrawn = 0;
  for (int seed = 1; seed <= kRuns; ++seed) withdrawn += Play(seed, 5, 50ms).was_withdrawn ? 1 : 0;
  RecordProperty("withdrawn", withdrawn);
  EXPECT_LT(withdrawn, kRuns / 100);
}

// The hardest case for the test: a canary exactly at the allowed rise, looked at after each
// attempt.
TEST(Rollout, LookingOftenDoesNotRaiseTheChanceOfAFalseAlarm) {
  constexpr int kRuns = 300;
  int alarms = 0;
  for (int seed = 1; seed <= kRuns; ++seed) {
    Dice dice(seed);
    Sample canary;
    Sample current;
    Finding finding = Finding::kTooFew;
    for (int attempt = 0; attempt < 3000 && finding != Finding::kClearlyWorse; ++attempt) {
      const bool is_canary = dice.OneIn(4);
      Sample& sample = is_canary ? canary : current;
      ++sample.attempts;
      sample.failures += dice.Below(100) < (is_canary ? 7U : 5U) ? 1 : 0;
      finding = Weigh(canary, current, {.steps = {{25}}});
    }
    alarms += finding == Finding::kClearlyWorse ? 1 : 0;
  }
  EXPECT_LT(alarms, kRuns / 100);
}

TEST(Rollout, AWorseCanaryIsWithdrawnAndTheWorseTheSooner) {
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  for (const std::uint32_t percent : {20U, 50U, 100U}) {
    std::int64_t attempts = 0;
    for (int seed = 1; seed <= 50; ++seed) {
      const Ending ending = Play(seed, percent, 200ms);
      EXPECT_TRUE(ending.was_withdrawn) << percent << "%, seed " << seed;
      attempts += ending.on_canary;
    }
    RecordProperty(fmt::format("mean_attempts_at_{}", percent), static_cast<int>(attempts / 50));
    EXPECT_LT(attempts, before);
    before = attempts;
  }
}

}  // namespace
}  // namespace muster::core
