#include "client/worker/holdings.h"

#include <gtest/gtest.h>

namespace muster::client {
namespace {

using namespace std::chrono_literals;

// A worker of one CPU, whose hello has been answered with a lease of 10 s and three tasks.
class HoldingsTest : public testing::Test {
 protected:
  void SetUp() override {
    holdings_.OnConnected();
    v1::ServerMessage message;
    message.set_acknowledged(holdings_.TakeMessage(now_)->sequence());
    message.set_lease_ms(10'000);
    v1::Assignment& assignment = *message.add_assignments();
    assignment.mutable_spec()->mutable_resources()->set_cpu_millis(1000);
    assignment.set_prefetched(true);
    for (const int attempt : {1, 2, 3}) assignment.add_grants()->set_attempt(attempt);
    holdings_.Receive(message);
  }

  static v1::Hello Hello() {
    v1::Hello hello;
    hello.mutable_capacity()->set_cpu_millis(1000);
    return hello;
  }

  void RunOne(Duration length) {
    v1::Report report;
    report.set_attempt(Number(holdings_.Start(now_)->attempt));
    now_ += length;
    holdings_.OnFinished(report, now_);
  }

  void Acknowledge(const v1::WorkerMessage& sent) {
    v1::ServerMessage message;
    message.set_acknowledged(sent.sequence());
    holdings_.Receive(message);
  }

  MonoTime now_{1h};
  Holdings holdings_{Hello(), {}};
};

TEST_F(HoldingsTest, NothingStartsWithoutALeaseWhichCountsFromTheSending) {
  EXPECT_TRUE(holdings_.CanStart(now_ + 10s - 1us));
  EXPECT_FALSE(holdings_.CanStart(now_ + 10s));
  Acknowledge(*holdings_.TakeMessage(now_ + 5s));
  EXPECT_TRUE(holdings_.CanStart(now_ + 15s - 1us));
  EXPECT_FALSE(holdings_.CanStart(now_ + 15s));
}

TEST_F(HoldingsTest, ASilentStreamIsOverdueWhileTheLeaseStillRuns) {
  EXPECT_EQ(holdings_.StreamOverdueAt(), MonoTime::max());
  const auto heartbeat = holdings_.TakeMessage(holdings_.NextMessageAt(now_));
  EXPECT_LT(holdings_.StreamOverdueAt(), holdings_.lease_ends_at() - 4s);
  Acknowledge(*heartbeat);
  EXPECT_EQ(holdings_.StreamOverdueAt(), MonoTime::max());
}

TEST_F(HoldingsTest, OnlyAnIdleWorkerOfQuickTasksCanWaitForAnAnswerAndNotForLong) {
  RunOne(1ms);
  RunOne(1ms);
  const auto busy = holdings_.TakeMessage(now_);
  EXPECT_FALSE(busy->unhurried());
  Acknowledge(*busy);
  RunOne(1ms);
  EXPECT_TRUE(holdings_.TakeMessage(now_)->unhurried());
  const MonoTime next = holdings_.NextMessageAt(now_);
  EXPECT_LE(next, now_ + 100ms);
  EXPECT_FALSE(holdings_.TakeMessage(next)->unhurried());
}

TEST_F(HoldingsTest, ARecallTakesOnlyWhatHasNotStarted) {
  const TaskPtr running = holdings_.Start(now_);
  v1::ServerMessage message;
  message.add_recall(1);
  message.add_recall(2);
  holdings_.Receive(message);
  const auto answer = holdings_.TakeMessage(now_);
  ASSERT_EQ(answer->given_back_size(), 1);
  EXPECT_EQ(answer->given_back(0), 2);
  EXPECT_FALSE(running->stop.stop_requested());
}

TEST_F(HoldingsTest, AReportIsSentOnEveryStreamUntilItIsAcknowledged) {
  RunOne(1s);
  holdings_.TakeMessage(now_);
  for (const int reports : {1, 0}) {
    holdings_.OnDisconnected();
    holdings_.OnConnected();
    const auto hello = holdings_.TakeMessage(now_);
    EXPECT_EQ(hello->finished_size(), reports);
    EXPECT_EQ(hello->hello().held_size(), 2 + reports);
    Acknowledge(*hello);
  }
}

TEST_F(HoldingsTest, TheDepthFollowsQuickTasksAndLapsesBehindASlowOne) {
  RunOne(1ms);
  RunOne(1ms);
  holdings_.Start(now_);
  const auto quick = holdings_.TakeMessage(now_);
  EXPECT_EQ(quick->prefetch(), 2);
  Acknowledge(*quick);
  const MonoTime next = holdings_.NextMessageAt(now_);
  EXPECT_LE(next, now_ + 2 * PrefetchDepth::kWindow);
  EXPECT_EQ(holdings_.TakeMessage(next)->prefetch(), 0);
}

TEST_F(HoldingsTest, ASlowReportStageHoldsBackTheRunStage) {
  holdings_.OnExited(holdings_.Start(now_)->attempt, now_);
  EXPECT_FALSE(holdings_.CanStart(now_));
  v1::Report report;
  report.set_attempt(1);
  holdings_.OnFinished(report, now_);
  EXPECT_TRUE(holdings_.CanStart(now_));
}

TEST_F(HoldingsTest, ContactBeginsAnewWithEachStreamAndAfterALapse) {
  Acknowledge(*holdings_.TakeMessage(now_ + 5s));
  EXPECT_EQ(holdings_.contact().since, now_);
  EXPECT_EQ(holdings_.contact().until, now_ + 5s);
  Acknowledge(*holdings_.TakeMessage(now_ + 16s));
  EXPECT_EQ(holdings_.contact().since, now_ + 16s);
  holdings_.OnDisconnected();
  holdings_.OnConnected();
  Acknowledge(*holdings_.TakeMessage(now_ + 17s));
  EXPECT_EQ(holdings_.contact().since, now_ + 17s);
}

// A worker of eight CPUs, whose actions must be fetched two at a time.
class FetchingTest : public testing::Test {
 protected:
  void SetUp() override {
    holdings_.OnConnected();
    v1::ServerMessage message;
    message.set_acknowledged(holdings_.TakeMessage(now_)->sequence());
    message.set_lease_ms(10'000);
    holdings_.Receive(message);
  }

  static v1::Hello Hello() {
    v1::Hello hello;
    hello.mutable_capacity()->set_cpu_millis(8000);
    return hello;
  }

  void Grant(int attempt, int cpus, bool is_prefetched = false) {
    v1::ServerMessage message;
    v1::Assignment& assignment = *message.add_assignments();
    assignment.mutable_spec()->mutable_actions();
    assignment.mutable_spec()->mutable_resources()->set_cpu_millis(1000 * cpus);
    assignment.set_prefetched(is_prefetched);
    assignment.add_grants()->set_attempt(attempt);
    holdings_.Receive(message);
  }

  void Recall(int attempt) {
    v1::ServerMessage message;
    message.add_recall(attempt);
    holdings_.Receive(message);
  }

  void FetchOne() { holdings_.OnFetched(*holdings_.BeginFetch(), std::nullopt, now_); }

  MonoTime now_{1h};
  Holdings holdings_{Hello(), {.needs_fetch = &v1::TaskSpec::has_actions, .most_fetching = 2}};
};

TEST_F(FetchingTest, ThoseWithRoomAreFetchedFirstAndOnlySoManyAtOnce) {
  Grant(1, 1, true);
  Grant(2, 1);
  Grant(3, 1);
  EXPECT_EQ(holdings_.BeginFetch()->attempt, AttemptId{2});
  EXPECT_EQ(holdings_.BeginFetch()->attempt, AttemptId{3});
  EXPECT_FALSE(holdings_.CanFetch());
}

TEST_F(FetchingTest, ASlowFetchIsPassedButKeepsItsRoom) {
  Grant(1, 4);
  holdings_.BeginFetch();
  for (const int attempt : {2, 3, 4}) {
    Grant(attempt, 2, attempt > 2);
    FetchOne();
  }
  for (const unsigned attempt : {2, 3}) {
    ASSERT_TRUE(holdings_.CanStart(now_));
    EXPECT_EQ(holdings_.Start(now_)->attempt, AttemptId{attempt});
  }
  EXPECT_FALSE(holdings_.CanStart(now_));
}

TEST_F(FetchingTest, ARecallEndsAFetchWhichThenCountsForNothing) {
  Grant(1, 1, true);
  const TaskPtr recalled = holdings_.BeginFetch();
  Recall(1);
  EXPECT_TRUE(recalled->stop.stop_requested());
  EXPECT_EQ(holdings_.TakeMessage(now_)->given_back_size(), 1);
  Grant(1, 1);
  holdings_.OnFetched(*recalled, std::nullopt, now_);
  EXPECT_FALSE(holdings_.CanStart(now_));
}

TEST_F(FetchingTest, AFailedFetchIsReportedAndNeverStarts) {
  Grant(1, 1);
  v1::Outcome failure;
  failure.set_reason(v1::REASON_WORKER_LOST);
  holdings_.OnFetched(*holdings_.BeginFetch(), failure, now_);
  EXPECT_FALSE(holdings_.CanStart(now_));
  EXPECT_EQ(holdings_.NextMessageAt(now_), now_);
  EXPECT_EQ(holdings_.TakeMessage(now_)->finished(0).outcome().reason(), v1::REASON_WORKER_LOST);
}

TEST_F(FetchingTest, AQuarterOfTheSlotsAreHeldAheadWhileTasksHaveInputs) {
  Grant(1, 1);
  EXPECT_EQ(holdings_.TakeMessage(now_)->prefetch(), 2);
  EXPECT_GT(holdings_.NextMessageAt(now_), now_ + 1s);
  Recall(1);
  EXPECT_EQ(holdings_.TakeMessage(now_)->prefetch(), 0);
}

TEST_F(FetchingTest, OneMoreIsAskedForWhileATasksFilesGoUp) {
  Grant(1, 1);
  FetchOne();
  const AttemptId id = holdings_.Start(now_)->attempt;
  EXPECT_EQ(holdings_.TakeMessage(now_)->prefetch(), 2);
  now_ += 1s;
  holdings_.OnExited(id, now_);
  EXPECT_LE(holdings_.NextMessageAt(now_), now_ + 10ms);
  EXPECT_EQ(holdings_.TakeMessage(now_)->prefetch(), 3);
  v1::Report report;
  report.set_attempt(Number(id));
  holdings_.OnFinished(report, now_);
  EXPECT_EQ(holdings_.TakeMessage(now_)->prefetch(), 0);
}

}  // namespace
}  // namespace muster::client
