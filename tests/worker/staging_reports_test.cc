#include <latch>

#include "client/sleep.h"
#include "worker/launch.h"
#include "worker/staging_fixture.h"

namespace muster::staging {
namespace {

// A transfer that never advances, the first time.
struct Wedge {
  std::latch entered{1};
  std::latch released{1};
  std::atomic<bool> is_used = false;

  // Not even a stop gets through to it.
  MoodyRemote::Hook Deaf() {
    return [this](const std::stop_token&) {
      if (is_used.exchange(true)) return Result<>();
      entered.count_down();
      released.wait();
      return Result<>();
    };
  }
  MoodyRemote::Hook Stoppable() {
    return [this](const std::stop_token& stop) -> Result<> {
      entered.count_down();
      SleepUnlessStopped(1h, stop);
      return Fail(Code::kCancelled, "stopped");
    };
  }
};

TEST_F(StagingTest, AFailedActionsResultHasItsOutputsAndTheLargeAreKept) {
  const auto task = Making({"absent", "out/large", "small"});
  std::ofstream(In(task, "out/large")) << Large('o');
  std::ofstream(In(task, "small")) << "s";
  const v1::Report report = Report(task, 3).get();
  re::ActionResult result;
  ASSERT_TRUE(result.ParseFromString(remote->blobs.at(*BlobId::Parse(report.outcome().files()))));
  EXPECT_EQ(result.exit_code(), 3);
  EXPECT_EQ(result.output_files_size(), 2);
  for (const re::OutputFile& file : result.output_files())
    EXPECT_TRUE(remote->blobs.contains(*blobs::FromWire(file.digest())));
  EXPECT_EQ(result.execution_metadata().worker(), "w1");
  EXPECT_GT(result.execution_metadata().output_upload_completed_timestamp().seconds(), 0);
  EXPECT_THAT(report.kept(), testing::ElementsAre(BlobId::Of(Large('o')).ToString()));
  EXPECT_TRUE(Read(In(Staged(Action(Listing({{"in", Large('o')}}))), "in")) == Large('o'));
  EXPECT_EQ(remote->calls["Read"], 0);
}

TEST_F(StagingTest, AnOutputThatBreaksARuleLeavesNoExitCodeAndNoFiles) {
  for (const bool is_link : {true, false}) {
    const auto task = Making({"out"});
    ASSERT_EQ(is_link ? ::symlink("/etc", In(task, "out").c_str())
                      : ::mkfifo(In(task, "out").c_str(), 0600),
              0);
    const v1::Outcome outcome = Report(task, 3).get().outcome();
    EXPECT_EQ(outcome.reason(), v1::REASON_EXIT);
    EXPECT_FALSE(outcome.has_exit_code());
    EXPECT_EQ(outcome.files(), "");
    EXPECT_THAT(outcome.message(), testing::ContainsRegex("'out'.*exit code was 3"));
  }
}

TEST_F(StagingTest, AStuckFetchFailsWithoutItsThreadAndBlocksNeitherItsPlaceNorItsBlob) {
  Wedge wedge;
  remote->before_read = wedge.Deaf();
  const re::Directory root = Listing({{"a", Large('a')}});
  auto stuck = Fetch(Action(root));
  wedge.entered.wait();
  auto next = Fetch(Action(root));
  OutlastDeadline();
  const v1::Outcome outcome = stuck.get().value();
  EXPECT_EQ(outcome.reason(), v1::REASON_WORKER_LOST);
  EXPECT_THAT(outcome.message(),
              testing::ContainsRegex("worker w1 could not fetch.*no progress for 1h"));
  EXPECT_FALSE(next.get());
  wedge.released.count_down();
  stager.reset();
}

TEST_F(StagingTest, AStuckUploadNamesTheWorkerButOnlyTimeWithAServerCounts) {
  Wedge wedge;
  remote->before_put = wedge.Deaf();
  auto report = Report(Making({}));
  wedge.entered.wait();
  stager->OnContact({.since = MonoNow() + 5h, .until = MonoNow() + 5h + 59min});
  EXPECT_EQ(report.wait_for(0s), std::future_status::timeout);
  OutlastDeadline();
  const v1::Outcome outcome = report.get().outcome();
  EXPECT_EQ(outcome.reason(), v1::REASON_WORKER_LOST);
  EXPECT_THAT(outcome.message(), HasSubstr("worker w1 could not upload"));
  wedge.released.count_down();
  stager.reset();
}

TEST_F(StagingTest, AServerThatIsAwayOrFullForAWhileCostsNothing) {
  const auto failing = [](Code code) {
    return [code, tries = 0](const std::stop_token&) mutable {
      return ++tries <= 2 ? Fail(code, "not now") : Result<>();
    };
  };
  remote->before_read = failing(Code::kUnavailable);
  remote->before_put = failing(Code::kExhausted);
  EXPECT_NE(Report(Staged(Action(Listing({{"a", Large('a')}})))).get().outcome().files(), "");
}

TEST_F(StagingTest, AStoreThatStaysFullFailsTheTaskAndNotTheWorker) {
  const auto task = Making({});
  OutlastDeadline();
  remote->before_put = [](const std::stop_token&) { return Fail(Code::kExhausted, "it is full"); };
  const v1::Outcome outcome = Report(task).get().outcome();
  EXPECT_EQ(outcome.reason(), v1::REASON_EXIT);
  EXPECT_THAT(outcome.message(), HasSubstr("it is full"));
}

TEST_F(StagingTest, AFullDiskEmptiesTheCacheBeforeItIsTheWorkersFault) {
  Staged(Action(Listing({{"a", "old"}})));
  Start();
  remote->before_read = [](const std::stop_token&) { return Fail(Code::kExhausted, "no space"); };
  EXPECT_THAT(Refusal(Action(Listing({{"a", Large('a')}})), v1::REASON_WORKER_LOST),
              HasSubstr("no space"));
  EXPECT_EQ(Count(Slot() / "cache"), 0);
}

TEST_F(StagingTest, AStopEndsTransfersAndThoseThatWaitTheirTurn) {
  Wedge reading;
  remote->before_read = reading.Stoppable();
  const auto fetching = Action(Listing({{"a", Large('a')}}));
  auto fetch = Fetch(fetching);
  reading.entered.wait();
  fetching->stop.request_stop();
  EXPECT_TRUE(fetch.get());

  Wedge writing;
  remote->before_put = writing.Stoppable();
  const auto first = Making({});
  const auto second = Making({});
  auto sending = Report(first);
  writing.entered.wait();
  auto waiting = Report(second);
  second->stop.request_stop();
  stager->OnContact({});
  EXPECT_TRUE(waiting.get().stopped());
  first->stop.request_stop();
  EXPECT_TRUE(sending.get().stopped());
}

TEST_F(StagingTest, AnActionGetsOnlyItsOwnVariablesAndItsOwnMemoryLimit) {
  re::Command command;
  command.set_working_directory("sub");
  for (const char* name : {"A", "B"}) {
    auto& variable = *command.add_environment_variables();
    variable.set_name(name);
    variable.set_value("command");
  }
  v1::Action action;
  action.add_env("B=platform");
  action.set_memory_limit_bytes(7);
  const process::Launch launch =
      worker::PrepareAction(*Action({}), action, command, {{"HOME", "/h"}}, false, "/task");
  EXPECT_THAT(launch.env, testing::ElementsAre("A=command", "B=platform"));
  EXPECT_EQ(launch.cwd, "/task/sub");
  EXPECT_EQ(launch.memory_limit, 7);
}

}  // namespace
}  // namespace muster::staging
