#include <gmock/gmock.h>

#include "core/pool.h"

namespace muster::core {
namespace {

using enum Explanation::Cause;
using testing::HasSubstr;

class Why : public testing::Test {
 protected:
  Explanation Expect(JobId job, Explanation::Cause cause, const std::string& sentence,
                     std::optional<TaskIndex> task = std::nullopt) {
    pool_.Step();
    Explanation why = pool_.core.Explain(job, task);
    EXPECT_EQ(why.cause, cause) << sentence;
    EXPECT_EQ(why.sentence, sentence);
    return why;
  }

  Pool pool_;
};

TEST_F(Why, NoFitCountsWhatTheWorkersFailOn) {
  const Policy policy = Needing(
      2, {.resources = {.gpu_millis = 2000}, .constraints = {.where = {{"os", {"linux"}}}}});
  const JobId job = pool_.Submit(1, policy);
  const std::string start = "wants cpu 2, gpu 2 where os=linux, which no worker could run: ";
  Expect(job, kNoFit, start + "there are no workers");
  const Labels on_linux = {{"os", "linux"}};
  pool_.Join("unlabelled", 8);
  pool_.Join(Offering("a", 8, {.labels = on_linux}));
  pool_.Join(Offering("b", 8, {.labels = on_linux}));
  pool_.Join(Offering("c", 4, {.capacity = {.gpu_millis = 1000}, .labels = on_linux}));
  EXPECT_THAT(
      Expect(job, kNoFit,
             start + "of 4 workers, 2 have no gpu, 1 differs in the label os, 1 has too little gpu")
          .fix,
      HasSubstr("none has more than cpu 8, gpu 1"));

  pool_.Join(Offering("d", 4, {.capacity = {.gpu_millis = 2000}, .labels = on_linux}));
  ASSERT_TRUE(pool_.core.ChangeWorker("d", {.disabled = true}));
  EXPECT_THAT(pool_.core.FindMisfit(job).value().fix, HasSubstr("muster enable d"));
  ASSERT_TRUE(pool_.core.ChangeWorkers(on_linux, {.disabled = true}));
  EXPECT_THAT(pool_.core.FindMisfit(job).value().fix, HasSubstr("muster enable --label os=linux"));
}

TEST_F(Why, SaysHowMuchOfAGangWouldFit) {
  pool_.Join("w", 4);
  Expect(pool_.SubmitGang({{9, Needing(1)}}), kNoFit,
         "wants 9 x (cpu 1) at once, which the workers could not hold even if they were empty: "
         "4 x (cpu 1) would fit, on 1 worker of 1 node");
}

TEST_F(Why, NamesDependenciesDelaysAndBackoffs) {
  pool_.Join("w", 1);
  const JobId first = pool_.Submit(1, Needing(1, {.backoff = 5s, .retries = 1}));
  const Pool::Given given = pool_.Step().at(0);
  Expect(first, kWorker, "is about to start on w");
  Expect(pool_.Submit(1, Needing(1), {.after = {{.job = first}}}), kDependency,
         "waits for job 1 to succeed");
  Expect(pool_.Submit(1, Needing(1), {.delay = 90s}), kDelay,
         "is delayed by --in for another 1m30s");
  pool_.Finish(given, Reason::kExit);
  Expect(first, kDelay, "has failed 1 time, and is retried in 5s");
}

TEST_F(Why, NamesTheMaximumOrTheLimit) {
  pool_.Apply(TreeOf({{.path = "root.capped", .settings = {.max = Cpus(2)}},
                      {.path = "root.limited", .limits = {{.users = {"*"}, .max = Cpus(1)}}},
                      {.path = "root.single", .settings = {.max_jobs = 1}},
                      {.path = "root.slow", .settings = {.start_interval = 10s}}}));
  pool_.Join("w", 16);
  EXPECT_EQ(Expect(pool_.SubmitTo("root.capped", 3), kQuota,
                   "wants cpu 1, but queue root.capped holds cpu 2 of its maximum of cpu 2")
                .task,
            2);
  Expect(pool_.SubmitTo("root.capped", 1, Needing(3)), kQuota,
         "would hold cpu 3, but the maximum of queue root.capped is cpu 2");
  Expect(pool_.SubmitTo("root.limited", 2, Needing(1), {.owner = {.user = "ann"}}), kLimit,
         "wants cpu 1, but user ann in root.limited holds cpu 1 of its maximum of cpu 1");
  pool_.SubmitTo("root.single", 1);
  Expect(pool_.SubmitTo("root.single", 1), kLimit,
         "waits because queue root.single runs 1 job, and its limit is 1");
  Expect(pool_.SubmitTo("root.slow", 2), kLimit,
         "waits because queue root.slow may start only one task every 10s; the next is in 10s");
}

TEST_F(Why, TellsAShareFromAPlaceInLine) {
  pool_.Join("w", 4);
  const JobId flood = pool_.SubmitTo("root.a", 10);
  const std::string start = "wants cpu 1: of 1 worker, 1 is busy; ";
  Expect(flood, kBusy, start + "it is next in root.a");
  Expect(flood, kBusy, start + "it is behind 5 tasks of its own job", 9);
  Expect(pool_.SubmitTo("root.a", 1), kBusy, start + "it is behind 1 job in root.a");
  pool_.SubmitTo("root.b", 1);
  Expect(flood, kShare,
         start +
             "root.b goes first by share: root.b holds cpu 0 (0% of the pool), and root.a holds "
             "cpu 4 (100% of the pool)");
}

TEST_F(Why, ShowsTheReservationFromBothSides) {
  pool_.Join("w", 4);
  pool_.Submit(1, Needing(2, {.time_limit = 60s}));
  const JobId big = pool_.SubmitGang({{2, Needing(2)}});
  pool_.Step();
  pool_.Pass(10s, {"w"});
  EXPECT_THAT(pool_.core.Explain(big, std::nullopt).sentence,
              testing::AllOf(HasSubstr("wants 2 x (cpu 2) at once"),
                             HasSubstr("it has a reservation on w, and starts within 50s")));
  EXPECT_EQ(Expect(pool_.Submit(1), kReservation,
                   "wants cpu 1: of 1 worker, 1 is reserved; job 2 has a reservation on w")
                .fix,
            "With a --time under 50s it could start now");
}

TEST_F(Why, NamesAFullReadyQueue) {
  pool_.Apply(TreeOf({{.path = "root.default", .settings = {.max_ready = 2}}}));
  pool_.Join("w", 1);
  Expect(
      pool_.Submit(10), kArrival,
      "is one of 7 tasks waiting for room in the ready queue of root.default, which holds 2 of 2",
      3);
}

}  // namespace
}  // namespace muster::core
