#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/monitor/history.h"
#include "server/monitor/recap.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;
using core::TaskEvent;
using core::TaskState;
using testing::ElementsAre;

constexpr WallTime kNoon{std::chrono::days(20'000) + 12h};

TEST(Histogram, PercentilesLieInTheRightBucket) {
  Histogram waits;
  waits.Add(40ms);
  EXPECT_EQ(waits.Percentile(50), 40ms);
  for (int i = 0; i < 98; ++i) waits.Add(-1s);
  waits.Add(std::chrono::days(3));
  EXPECT_LE(waits.Percentile(95), 1ms);
  EXPECT_EQ(waits.Percentile(99), 50ms);
  EXPECT_EQ(waits.Percentile(100), std::chrono::days(3));
  EXPECT_EQ(waits.whole_sum + waits.rest_of_sum, std::chrono::days(3) + 40ms);
}

TEST(History, CarriesTotalsThroughQuietTimesAndBeginsWithItsOwner) {
  History history(kNoon);
  history.Set(kNoon + 1s, {.tasks = {.prefetched = 2, .queued = 5}});
  history.Add(kNoon + 7s, {.succeeded = 3});
  const v1::History read = history.Read(kNoon + 12s, 15min);
  ASSERT_EQ(read.points_size(), 3);
  EXPECT_EQ(read.step_ms(), 5000);
  EXPECT_EQ(read.points(1).succeeded(), 3);
  EXPECT_FALSE(read.points(1).has_wait_p50_ms());
  history.Add(kNoon + 100h, {});
  EXPECT_EQ(history.Read(kNoon + 100h, 15min).points(0).queued(), 7);
}

TEST(History, EveryPeriodIsCoveredByFewPointsThatLoseNothing) {
  History history(kNoon);
  const WallTime now = kNoon + 30h;
  for (WallTime at = kNoon; at <= now; at += 1s) history.Add(at, {.succeeded = 1});
  for (const Duration period : std::vector<Duration>{1ms, 61s, 15min, 16min, 1h, 3h, 7h, 24h}) {
    const v1::History read = history.Read(now, period);
    EXPECT_LE(read.points_size(), 180);
    EXPECT_GE(read.points_size() * read.step_ms(), ToMillis(period));
    for (int i = 0; i + 1 < read.points_size(); ++i)
      ASSERT_EQ(read.points(i).succeeded(), read.step_ms() / 1000) << ToMillis(period);
  }
}

TEST(History, GoesOnAfterTheClockHasSteppedBack) {
  History history(kNoon + 5h);
  history.Add(kNoon + 5h, {});
  history.Add(kNoon + 6h, {});
  for (Duration at{0}; at < 20s; at += 1s) history.Add(kNoon + at, {.failed = 1});
  EXPECT_EQ(history.Read(kNoon + 19s, 15min).points().rbegin()->failed(), 5);
}

TaskEvent Ended(TaskIndex task, Duration at, Duration ran, std::int32_t code) {
  return {.first = task,
          .state = code == 0 ? TaskState::kSucceeded : TaskState::kFailed,
          .at = kNoon + at,
          .outcome = {.reason = code == 0 ? core::Reason::kNone : core::Reason::kExit,
                      .exit_code = code,
                      .ran = ran}};
}

TEST(Recap, TheTimelineKeepsEveryTaskAndAllTheirTimeHoweverItWidens) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    Recap recap(kNoon);
    Duration now{0};
    Duration busy{0};
    for (TaskIndex task = 0; task < 500; ++task) {
      now += Duration(1 + (random() % (2U << seed)));
      const Duration ran(random() % now.count());
      busy += ran;
      recap.Add(Ended(task, now, ran, 0));
    }
    const v1::JobSummary summary =
        recap.Summarize({.attempts = {{.started = true, .since = kNoon}}}, 1, kNoon + now);
    std::uint32_t succeeded = 0;
    double micros = 0;
    for (Duration left = now; const v1::JobSummary::Slice& slice : summary.timeline()) {
      const Duration width = std::min(left, FromMillis(summary.step_ms()));
      succeeded += slice.succeeded();
      micros += slice.running() * static_cast<double>(width.count());
      left -= width;
    }
    EXPECT_LE(summary.timeline_size(), 128);
    EXPECT_EQ(succeeded, 500);
    EXPECT_NEAR(micros / static_cast<double>((busy + now).count()), 1, 1e-9) << seed;
  }
}

TEST(Recap, FailuresAreThoseThatStandAndTheirCausesAreBounded) {
  Recap recap(kNoon);
  for (TaskIndex task = 0; task < 1000; ++task)
    recap.Add(Ended(task, 1s, 0s, task < 4 ? 3 : static_cast<std::int32_t>(task)));
  recap.Add({.kind = TaskEvent::Kind::kReopened, .first = 1, .count = 2});
  const v1::JobSummary summary = recap.Summarize({}, 10, kNoon + 1s);
  ASSERT_EQ(summary.failures_size(), 101);
  EXPECT_FALSE(summary.failures(0).has_exit_code());
  EXPECT_EQ(summary.failures(0).samples_size(), 20);
  EXPECT_THAT(summary.failures(1).samples(), ElementsAre(10, 13));
  EXPECT_EQ(recap.setbacks().size(), 50);
}

}  // namespace
}  // namespace muster::server
