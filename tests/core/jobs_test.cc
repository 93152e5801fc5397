#include <set>

#include "core/pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

TEST(TaskSet, AgreesWithAPlainSet) {
  Dice dice(1);
  TaskSet set;
  std::set<TaskIndex> model;
  for (int round = 0; round < 5000; ++round) {
    const TaskIndex first = dice.Below(round < 2500 ? 6 : 60);  // At first, often one range.
    const TaskRange range{.first = first, .end = first + dice.Below(dice.OneIn(5) ? 20 : 3)};
    const bool inserts = dice.OneIn(2);
    inserts ? set.Insert(range) : set.Erase(range);
    for (TaskIndex task = range.first; task < range.end; ++task)
      SetMembership(model, task, inserts);

    std::set<TaskIndex> members;
    TaskSet rebuilt;
    for (const TaskRange part : set.Within({.first = 0, .end = 100})) {
      for (TaskIndex task = part.first; task < part.end; ++task) members.insert(task);
    }
    for (const TaskIndex task : model) rebuilt.Insert(Only(task));
    ASSERT_EQ(members, model);
    ASSERT_EQ(set, rebuilt);
    ASSERT_EQ(set.Contains(first), model.contains(first));
    if (model.empty()) continue;
    const std::uint32_t count = dice.Between(1, set.size());
    ASSERT_EQ(set.EndOfFirst(count), *std::next(model.begin(), count - 1) + 1);
  }
}

TEST(Jobs, BackoffDoublesUntilRetriesAreSpent) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(1, Needing(1, {.backoff = 2s, .retries = 2}));
  Pool::Given given = pool.Step().at(0);
  for (const Duration backoff : {2s, 4s}) {
    pool.Finish(given, Reason::kExit);
    EXPECT_TRUE(pool.Pass(backoff - 1ms, {"w"}).empty());
    EXPECT_EQ(pool.Counts(job).waiting, 1);
    given = pool.Pass(1ms, {"w"}).at(0);
  }
  EXPECT_EQ(given.grant.start, 3);
  pool.Finish(given, Reason::kExit);
  EXPECT_EQ(pool.Counts(job).failed, 1);
}

TEST(Jobs, BackoffStopsGrowing) {
  const Policy policy{.backoff = 1s, .retries = 1000};
  EXPECT_EQ(Judge(policy, {.failures = 999}, Reason::kExit, false).backoff, kMaxBackoff);
}

TEST(Jobs, LossesAndFailuresHaveSeparateBudgets) {
  const Policy policy{.retries = 1, .lost_retries = 2};
  EXPECT_EQ(Judge(policy, {.failures = 1, .losses = 1}, Reason::kWorkerLost, false).state,
            TaskState::kQueued);
  EXPECT_EQ(Judge(policy, {.losses = 2}, Reason::kWorkerLost, false).state, TaskState::kFailed);
  EXPECT_EQ(Judge(policy, {.losses = 2}, Reason::kExit, false).state, TaskState::kWaiting);
  EXPECT_EQ(Judge(policy, {.failures = 1, .losses = 2}, Reason::kDrained, false).state,
            TaskState::kQueued);
  EXPECT_EQ(Judge({.lost_retries = 2, .once = true}, {}, Reason::kDrained, false).state,
            TaskState::kFailed);
}

TEST(Jobs, CancellingTenMillionTasksIsOneEvent) {
  Pool pool;
  const JobId job = pool.Submit(10'000'000);
  pool.Step();
  EXPECT_EQ(pool.Counts(job), (TaskCounts{.waiting = 9'000'000, .queued = 1'000'000}));
  EXPECT_EQ(pool.core.Cancel(job, std::nullopt).cancelled, 10'000'000);
  pool.Step();
  EXPECT_EQ(pool.changes.jobs.at(0).events.size(), 1);
}

TEST(Jobs, ACancelledTaskKeepsItsSlotUntilTheWorkerHasEndedIt) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(1);
  const Pool::Given given = pool.Step().at(0);
  pool.Submit(1);
  EXPECT_EQ(pool.core.Cancel(job, std::nullopt).stopping, 1);
  EXPECT_TRUE(pool.Step().empty());
  EXPECT_EQ(pool.orders["w"].stop, std::vector{given.grant.attempt});
  pool.Say("w", {.finished = {{.attempt = given.grant.attempt, .stopped = true}}});
  EXPECT_EQ(pool.Step().size(), 1);
  EXPECT_EQ(pool.Counts(job).cancelled, 1);
}

TEST(Jobs, AFailureRunsDownALongChainOfDependants) {
  Pool pool;
  const JobId first = pool.Submit(1);
  JobId last = first;
  for (int i = 0; i < 50'000; ++i) last = pool.Submit(1, Needing(1), {.after = {{.job = last}}});
  pool.core.Cancel(first, std::nullopt);
  pool.Step();
  EXPECT_EQ(pool.Counts(last).failed, 1);
  EXPECT_EQ(pool.LastReason(), Reason::kDependency);
}

TEST(Jobs, TheStartDeadlineCountsFromTheEndOfTheDelayAndSparesTasksThatStarted) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(2, Needing(1, {.retries = 1}), {.delay = 10s, .start_within = 5s});
  EXPECT_TRUE(pool.Pass(9s, {"w"}).empty());
  const Pool::Given given = pool.Pass(5s, {"w"}).at(0);
  EXPECT_EQ(pool.Counts(job).failed, 0);
  pool.Pass(1s, {"w"});
  EXPECT_EQ(pool.LastReason(), Reason::kNotStartedInTime);
  pool.Finish(given, Reason::kExit);
  EXPECT_EQ(pool.Step().at(0).grant.task, given.grant.task);
}

TEST(Jobs, RetryBeginsANewRunOfTheFailedTasksAlone) {
  Pool pool;
  pool.Join("w", 2);
  const JobId job = pool.Submit(2);
  const std::vector<Pool::Given> given = pool.Step();
  pool.Finish(given.at(0));
  pool.Finish(given.at(1), Reason::kOutOfMemory);
  EXPECT_EQ(pool.core.Retry(job, {.failed = true, .cpu_millis = 2000}, {}), 1);
  const std::vector<Pool::Given> again = pool.Step();
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again[0].grant.task, 1);
  EXPECT_EQ(again[0].grant.start, 2);
  EXPECT_EQ(pool.core.Workers({.name = "w"}).at(0).used.cpu_millis, 2000);
}

TEST(Backpressure, RefusesWholeJustPastTheLimitAndOnlyInThatQueue) {
  Pool pool({.max_ready = 3, .max_arrivals = 5});
  const JobId job = pool.Submit(6);
  const Result<JobId> refused =
      pool.core.Submit({.queue = "root.default", .groups = {{3, Needing(1)}}});
  ASSERT_FALSE(refused);
  EXPECT_EQ(refused.error().code, Code::kExhausted);
  EXPECT_GE(refused.error().retry_after, 1s);
  pool.Submit(2);
  pool.Submit(8, Needing(1), {.queue = "root.other"});
  EXPECT_EQ(pool.Counts(job), (TaskCounts{.waiting = 3, .queued = 3}));
}

TEST(Backpressure, OnlyTheFrontOfTheArrivalLineStaysInMemory) {
  Pool pool({.max_ready = 1, .arrival_window = 2});
  for (int i = 0; i < 100; ++i) pool.Submit(1);
  const JobId urgent = pool.Submit(1, Needing(1), {.priority = 1});
  pool.Step();
  EXPECT_TRUE(pool.core.FindJob(JobId{100}));
  pool.core.Committed(1);
  std::vector<JobId> in_memory;
  for (JobId id{1}; id <= urgent; TakeNext(id)) {
    if (pool.core.FindJob(id)) in_memory.push_back(id);
  }
  EXPECT_EQ(in_memory, (std::vector{JobId{1}, JobId{2}, JobId{3}, JobId{4}, urgent}));
  EXPECT_EQ(pool.changes.queues.at(0).parked_tasks, 96);
}

}  // namespace
}  // namespace muster::core
