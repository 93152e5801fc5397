#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "base/result.h"
#include "cli/formats/exit_codes.h"
#include "cli/formats/failures.h"
#include "cli/formats/progress.h"
#include "cli/formats/task_view.h"

namespace muster::cli {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::EndsWith;

template <typename Message>
Message From(const std::string& text) {
  Message message;
  MUSTER_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

v1::Task Failed(int number, const std::string& outcome) {
  return From<v1::Task>(fmt::format(
      "task: {0} input: 'line {0}' state: TASK_STATE_FAILED outcome {{ {1} }}", number, outcome));
}

TEST(ExitCode, FollowsTheShellAndTimeout) {
  for (const auto& [outcome, code] : std::initializer_list<std::pair<const char*, int>>{
           {"reason: REASON_EXIT exit_code: 3", 3},
           {"reason: REASON_EXIT message: 'a handler failed'", 1},
           {"reason: REASON_SIGNAL signal: 11", 139},
           {"reason: REASON_TIMEOUT exit_code: 0", 124},
           {"reason: REASON_OUT_OF_MEMORY exit_code: 0", 137},
           {"reason: REASON_START_FAILED exit_code: 127", 127},
           {"reason: REASON_WORKER_LOST", 125}}) {
    EXPECT_EQ(ExitCodeOf(Failed(1, outcome)), code) << outcome;
  }
  EXPECT_EQ(ExitCodeOf(From<v1::Task>("state: TASK_STATE_CANCELLED")), 130);
}

TEST(Failures, GroupsByCauseWithTheCommonestFirst) {
  Failures failures;
  failures.Add(Failed(1, "reason: REASON_EXIT exit_code: 3"));
  failures.Add(Failed(2, "reason: REASON_OUT_OF_MEMORY message: 'peak 70M'"));
  failures.Add(Failed(3, "reason: REASON_EXIT exit_code: 4"));
  failures.Add(Failed(4, "reason: REASON_OUT_OF_MEMORY message: 'peak 80M'"));

  std::vector<FailureGroup> groups = failures.Groups();
  ASSERT_EQ(groups.size(), 3);
  EXPECT_EQ(GroupText(groups[0]),
            "2 tasks: out of memory\n    such as task 2, given 'line 2'\n    peak 70M\n");
  groups[1].stderr_tail = "a\nb\nc\r\nd\n\ne\nf\n";
  EXPECT_EQ(
      GroupText(groups[1]),
      "1 task: exit 3\n    task 1, given 'line 1'\n    | b\n    | c\n    | d\n    | e\n    | f\n");
}

TEST(Failures, InAGangTheFirstToFailLeads) {
  Failures failures;
  const auto add = [&](int rank, int finished, const std::string& outcome) {
    v1::Task member = Failed(rank + 1, outcome);
    member.set_rank(rank);
    member.add_history()->set_finished_unix_ms(finished);
    failures.Add(member);
  };
  add(0, 1, "reason: REASON_GANG");
  add(1, 1, "reason: REASON_GANG");
  add(2, 3, "reason: REASON_SIGNAL signal: 6");
  add(3, 4, "reason: REASON_EXIT exit_code: 7");
  add(4, 2, "reason: REASON_EXIT exit_code: 7");

  const std::vector<FailureGroup> groups = failures.Groups();
  ASSERT_EQ(groups.size(), 3);
  EXPECT_EQ(GroupText(groups[0]), "2 tasks: exit 7\n    such as task 5 (rank 4), given 'line 5'\n");
  EXPECT_EQ(groups[2].cause, "stopped with its gang");
}

TEST(TaskRow, ShowsEarlierAttemptsButNotTheLastTwice) {
  const auto task = From<v1::Task>(R"(
      state: TASK_STATE_SUCCEEDED attempts: 3
      history { number: 1 state: TASK_STATE_FAILED outcome { reason: REASON_DRAINED } }
      history { number: 2 state: TASK_STATE_FAILED outcome { reason: REASON_EXIT exit_code: 1 } }
      history { number: 3 state: TASK_STATE_SUCCEEDED })");
  EXPECT_THAT(TaskRow(task), Contains("drained; exit 1"));
  EXPECT_EQ(TaskRow(task).size(), TaskHeadings().size());
  EXPECT_EQ(TaskCsvRow(task).size(), TaskCsvHeadings().size());
}

v1::TaskCounts Counts(int succeeded, int queued) {
  return From<v1::TaskCounts>(fmt::format("succeeded: {} queued: {}", succeeded, queued));
}

TEST(Progress, TheRateCountsOnlyWhatEndedWhileWatching) {
  Progress progress;
  EXPECT_EQ(progress.Describe(From<v1::TaskCounts>("succeeded: 97 failed: 3 running: 4 queued: 96"),
                              MonoTime(0s)),
            "100/200 done (3 failed), 4 running, 96 queued");
  EXPECT_EQ(progress.Describe(Counts(120, 80), MonoTime(10s)),
            "120/200 done, 80 queued, 2.0/s, 40s left");
}

TEST(Progress, FollowsAChangeOfPace) {
  Progress progress;
  for (int second = 0; second <= 100; ++second) {
    progress.Describe(Counts(second * 100, 1000), MonoTime(second * 1s));
  }
  std::string line;
  for (int second = 1; second <= 40; ++second) {
    line = progress.Describe(Counts(10'000 + second * 20, 1000), MonoTime(100s + second * 1s));
  }
  EXPECT_THAT(line, EndsWith("20/s, 50s left"));
}

TEST(Progress, SlowTasksStillGetAnEstimateAndARetryResetsIt) {
  Progress progress;
  progress.Describe(Counts(0, 4), MonoTime(0s));
  progress.Describe(Counts(2, 2), MonoTime(10min));
  EXPECT_THAT(progress.Describe(Counts(2, 2), MonoTime(20min)), EndsWith("6.0/h, 20m left"));
  EXPECT_EQ(progress.Describe(Counts(1, 3), MonoTime(21min)), "1/4 done, 3 queued");
}

}  // namespace
}  // namespace muster::cli
