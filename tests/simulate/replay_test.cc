#include "simulate/replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace muster::simulate {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class Replaying : public testing::Test {
 protected:
  Result<Findings> Play(const std::string& workers, const std::string& tasks) {
    scenario.workers = ReadWorkers({"w.csv", workers}).value();
    scenario.jobs = ReadJobs({"t.csv", tasks}).value();
    const auto on_start = [&](const Start& start) {
      starts.push_back(
          fmt::format("{}/{} at {}", start.job.id, start.member, ExactSeconds(start.at)));
    };
    return Replay(scenario, {.on_start = on_start});
  }

  // Two leaves, a and b, under a root that is open to all.
  void Share(const core::QueueSettings& a, const core::QueueSettings& b) {
    scenario.tree = {
        .queues = {{.path = "root", .is_parent = true, .submitters = {.everyone = true}},
                   {.path = "root.a", .settings = a},
                   {.path = "root.b", .settings = b}},
        .rules = {{{}}}};
  }

  Scenario scenario;
  std::vector<std::string> starts;
};

TEST_F(Replaying, RowsNeedNoOrderAndAnEndMakesRoomForAnArrivalAtTheSameInstant) {
  const Findings findings =
      Play("cpu\n1\n", "id,submit,run,start_within\nlate,10.5s,0s,0s\nfirst,0.5s,10s,\n").value();
  EXPECT_THAT(starts, ElementsAre("first/0 at 0.5", "late/0 at 10.5"));
  EXPECT_EQ(findings.span, 10s);
}

TEST_F(Replaying, NowOrNeverDoesNotWait) {
  const Findings findings =
      Play("cpu\n1\n", "id,submit,run,start_within\na,0s,1001ms,0s\nb,1s,1s,0s\n").value();
  EXPECT_THAT(starts, ElementsAre("a/0 at 0"));
  EXPECT_EQ(findings.queues.at(0).never_started, 1);
}

TEST_F(Replaying, ATaskEndsAtItsTimeLimit) {
  const Findings findings = Play("cpu\n1\n",
                                 "id,submit,run,time\n"
                                 "long,0s,1h,10s\nendless,1s,,5s\nexact,11s,5s,5s\nlast,16s,1s,\n")
                                .value();
  EXPECT_THAT(starts,
              ElementsAre("long/0 at 0", "endless/0 at 10", "exact/0 at 15", "last/0 at 20"));
  EXPECT_EQ(findings.queues.at(0).timed_out, 2);
}

TEST_F(Replaying, AGangStartsWholeAndTimesOutWhole) {
  const Findings findings =
      Play("cpu\n1\n1\n", "id,submit,run,time,gang\none,0s,7s,,\npair,1s,1h,3s,2\n").value();
  EXPECT_THAT(starts, UnorderedElementsAre("one/0 at 0", "pair/0 at 7", "pair/1 at 7"));
  EXPECT_EQ(findings.span, 10s);
  EXPECT_EQ(findings.queues.at(0).timed_out, 2);
}

TEST_F(Replaying, EachQueueHasItsWaitsAndItsPartOfThePool) {
  const Findings findings =
      Play("cpu,mem\n1,4Gi\n1,4Gi\n",
           "id,submit,run,array,mem,queue\nx,0s,,,1Gi,x\ny,0s,10s,1-4,,team.y\nz,45s,5s,,,team.z\n")
          .value();
  ASSERT_EQ(findings.queues.size(), 5);
  const auto& [root, team, x] =
      std::tie(findings.queues[0], findings.queues[1], findings.queues[4]);
  EXPECT_EQ(std::tuple(root.path, team.path, x.path), std::tuple("root", "root.team", "root.x"));
  EXPECT_EQ(std::tuple(root.started, team.started, x.started), std::tuple(6, 5, 1));
  EXPECT_DOUBLE_EQ(root.cpu_utilisation.value(), 0.95);
  EXPECT_DOUBLE_EQ(team.cpu_utilisation.value(), 0.45);
  EXPECT_DOUBLE_EQ(x.memory_utilisation.value(), 0.125);
  EXPECT_EQ(root.gpu_utilisation, std::nullopt);
  const Waits waits = team.waits.value();
  EXPECT_EQ(std::tuple(waits.mean, waits.median, waits.longest), std::tuple(12s, 10s, 30s));
}

TEST_F(Replaying, ItEndsThoughATaskWaitsBehindOneThatNeverDoes) {
  const Findings findings = Play("cpu\n1\n", "id,submit\nhog,0s\nstuck,1s\n").value();
  EXPECT_THAT(starts, ElementsAre("hog/0 at 0"));
  ASSERT_EQ(findings.stuck.jobs, 1);
  EXPECT_EQ(findings.stuck.examples.at(0).job->id, "stuck");
}

TEST_F(Replaying, ItOutwaitsALongPreemptionDelayAndRestartsTheVictim) {
  Share({}, {.guaranteed = {{"cpu", 1000}}, .preemption_delay = 72h});
  const Findings findings =
      Play("cpu\n1\n", "id,submit,run,queue\nhog,0s,,a\nowner,1s,9s,b\n").value();
  EXPECT_THAT(starts, ElementsAre("hog/0 at 0", "owner/0 at 259201", "hog/0 at 259210"));
  EXPECT_EQ(std::tuple(findings.queues.at(0).started, findings.queues[0].preempted),
            std::tuple(2, 1));
}

TEST_F(Replaying, ItOutwaitsASlowRate) {
  Share({.start_interval = 48h}, {});
  const Findings findings = Play("cpu\n8\n", "id,array,queue\ns,1-3,a\n").value();
  EXPECT_THAT(starts, ElementsAre("s/1 at 0", HasSubstr("s/2"), HasSubstr("s/3")));
  EXPECT_EQ(std::chrono::round<std::chrono::hours>(findings.span), 96h);
}

TEST_F(Replaying, RefusalsAreCountedAndTheFirstFewExplained) {
  Share({}, {});
  std::string tasks = "queue,array\n";
  for (std::size_t i = 0; i < kMaxExamples + 3; ++i) tasks += "nowhere,1-2\n";
  const Findings findings = Play("cpu\n1\n", tasks).value();
  EXPECT_EQ(findings.refused.jobs, kMaxExamples + 3);
  EXPECT_EQ(findings.queues.at(0).refused, 2 * findings.refused.jobs);
  ASSERT_EQ(findings.refused.examples.size(), kMaxExamples);
  EXPECT_THAT(findings.refused.examples[0].why, HasSubstr("there is no queue root.nowhere"));
}

TEST_F(Replaying, AJobThatTheRulesSendElsewhereIsPointedOut) {
  Share({}, {});
  scenario.tree->rules = {{{.kind = core::RuleStep::Kind::kFixed, .value = "root.b"}}};
  const Findings findings = Play("cpu\n2\n", "queue\na\nb\n").value();
  ASSERT_EQ(findings.diverted.jobs, 1);
  EXPECT_THAT(findings.diverted.examples.at(0).why, HasSubstr("the job is in root.b, not a"));
}

TEST_F(Replaying, ABacklogBeyondTheReadyQueueAllRuns) {
  scenario.config = {.max_ready = 1, .arrival_window = 1};
  const Findings findings = Play("cpu\n1\n", "run\n1s\n1s\n1s\n1s\n1s\n1s\n1s\n1s\n").value();
  EXPECT_EQ(std::tuple(findings.queues.at(0).started, findings.span), std::tuple(8, 8s));
}

TEST_F(Replaying, TimeHasAnEnd) {
  const Result<Findings> findings = Play("cpu\n1\n", "run,array\n3650d,1-11\n");
  ASSERT_FALSE(findings);
  EXPECT_THAT(findings.error().message, HasSubstr("over 100 years"));
}

}  // namespace
}  // namespace muster::simulate
