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

}  // namespace
}  // namespace muster::client
