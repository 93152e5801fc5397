#include "cli/formats/top_view.h"

#include <algorithm>

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

namespace muster::cli {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

template <typename Message>
Message FromText(const char* text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

// Of a million jobs and 5,000 workers, with `listed` of each.
PoolSnapshot BusyPool(std::size_t listed) {
  const auto job = FromText<v1::Job>(R"(
      id: 7 name: "sweep" user: "ana" queue: "root.ci" state: TASK_STATE_RUNNING tasks: 100
      submitted_unix_ms: 1000 counts { running: 4 queued: 46 succeeded: 47 failed: 3 })");
  const auto worker = FromText<v1::Worker>(R"(
      name: "w1" node: "n1" state: WORKER_STATE_BUSY running: 4
      capacity { cpu_millis: 4000 } used { cpu_millis: 4000 })");
  const auto leaf = FromText<v1::Queue>(R"(path: "root.ci" jobs: 1 running: 4 used_share: 0.5)");
  return {.root = FromText<v1::Queue>(R"(
              partition: "default" jobs: 1000000 running: 4 prefetched: 6 queued: 30 waiting: 10
              used { key: "cpu" value: 10000 })"),
          .capacity = FromText<v1::Resources>("cpu_millis: 8000 memory_bytes: 1073741824"),
          .overview = FromText<v1::Overview>("registered: 5000 busy: 1 idle: 4999"),
          .history = FromText<v1::History>(R"(
              step_ms: 5000 now_unix_ms: 21000
              points { at_unix_ms: 5000 }
              points { at_unix_ms: 10000 succeeded: 50 queued: 80 }
              points { at_unix_ms: 15000 succeeded: 47 failed: 3 wait_p50_ms: 20 wait_p95_ms: 1500 }
              points { at_unix_ms: 20000 succeeded: 10 queued: 40 })"),
          .leaf_count = 1,
          .leaves = {leaf},
          .jobs = std::vector(listed, job),
          .workers = std::vector(listed, worker)};
}

TEST(Graphs, OnlyNothingIsEmptyAndOnlyAllIsFull) {
  EXPECT_EQ(Bar(0, 4, Glyphs::kAscii), "....");
  EXPECT_EQ(Bar(0.001, 4, Glyphs::kAscii), "#...");
  EXPECT_EQ(Bar(0.999, 4, Glyphs::kAscii), "###.");
  EXPECT_EQ(Bar(3, 4, Glyphs::kAscii), "####");
}

TEST(Graphs, ASparklineShowsTheLatestAtTheRight) {
  EXPECT_EQ(Sparkline(std::vector{0.0, 1.0, 1000.0}, 5, Glyphs::kUnicode), "  ▁▂█");
  EXPECT_EQ(Sparkline(std::vector{1000.0, 0.0, 1.0}, 2, Glyphs::kUnicode), "▁█");
  EXPECT_EQ(Sparkline({}, 2, Glyphs::kAscii), "  ");
}

TEST(TopView, SaysWhatABusyPoolDoesAndWhatItLeavesOut) {
  EXPECT_THAT(
      TopFrame(BusyPool(1), {.columns = 84, .rows = 24}),
      ElementsAre(
          "Partition default: 1000000 jobs, 4 tasks running, 5000 workers (1 busy, 4999 idle)",
          ContainsRegex("^CPU +#+  8 of 8$"), ContainsRegex("^Memory +\\.+  0 of 1Gi$"),
          ContainsRegex("^Throughput +_###  10/s; 3 failed in 2m50s$"),
          ContainsRegex("^Backlog +_#_=  46 tasks$"),
          ContainsRegex("^Wait +__#_  median 20ms, p95 1.5s$"), "",
          "QUEUE    JOBS  RUNNING  WAITING  USED             GUARANTEED",
          "root.ci  1     4        0        #####.....  50%  -", "",
          "JOB  NAME   STATE    PROGRESS    DONE    RUNNING  FAILED  AGE  USER  QUEUE",
          "7    sweep  running  #####.....  50/100  4        3       20s  ana   root.ci",
          "and 999999 more jobs", "", "WORKER  STATE  RUNNING  USED        CPU  MEMORY  NODE",
          "w1      busy   4        ##########  4/4  0/0     n1", "and 4999 more workers"));
}

TEST(TopView, FitsEveryWindowAndFillsATallOne) {
  const PoolSnapshot pool = BusyPool(60);
  for (const std::size_t columns : {1, 2, 3, 10, 37, 38, 39, 60, 80, 300}) {
    for (std::size_t rows = 1; rows <= 50; ++rows) {
      const auto lines = TopFrame(pool, {.columns = columns, .rows = rows});
      ASSERT_LE(lines.size(), rows);
      ASSERT_GE(lines.size(), rows >= 10 ? rows : 1);
      ASSERT_LE(std::ranges::max(lines, {}, &std::string::size).size(), columns);
    }
  }
}

TEST(TopView, UsersTextAndAlertsAreEscaped) {
  PoolSnapshot pool = BusyPool(1);
  pool.jobs[0].set_name("\x1b[2J");
  const auto lines = TopFrame(pool, {.columns = 80, .rows = 24}, "gone\x1b");
  EXPECT_EQ(lines.front(), "gone\\x1b");
  EXPECT_THAT(lines, Contains(HasSubstr("\\x1b[2J")));
}

TEST(TopView, AnOldWaitIsNotReported) {
  PoolSnapshot pool = BusyPool(0);
  EXPECT_THAT(SnapshotJson(pool).Line(), HasSubstr(R"("wait_p95_seconds":1.5,)"));
  pool.history.set_now_unix_ms(100'000);
  EXPECT_THAT(SnapshotJson(pool).Line(), HasSubstr(R"("wait_p95_seconds":null,)"));
}

}  // namespace
}  // namespace muster::cli
