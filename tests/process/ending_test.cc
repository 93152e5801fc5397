// However a command ends, none of its processes is left.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iterator>
#include <sstream>

#include "process/harness.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

using namespace std::chrono_literals;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ResultOf;

MUSTER_TEST_EITHER_WAY(Ending);

// Starts a plain child, one in a new session, and an orphan in a new session. Each prints its pid.
constexpr std::string_view kFamily = R"(
  member='echo $$; exec sleep 1000'
  sh -c "$member" &
  setsid sh -c "$member" &
  (setsid sh -c "$member" &)
)";

Launch FamilyThen(std::string_view script) { return Shell(fmt::format("{}{}", kFamily, script)); }

std::array<pid_t, 3> FamilyOf(Task& task) {
  return {task.NextPid(), task.NextPid(), task.NextPid()};
}

auto AreGone() { return Each(ResultOf(IsRunning, false)); }

pid_t ParentOf(pid_t pid) {
  return static_cast<pid_t>(
      NumberAfter(ReadKernelFile(fmt::format("/proc/{}/status", pid)), "PPid:"));
}

TEST_P(Ending, AStopSendsSigtermToTheWholeTree) {
  Task task = Start(FamilyThen("wait"));
  const auto family = FamilyOf(task);
  task.Stop();
  EXPECT_EQ(task.Wait().cause, Cause::kStopped);
  EXPECT_EQ(task.Wait().signal, SIGTERM);
  EXPECT_THAT(family, AreGone());
}

TEST_P(Ending, AChildKeepsItsGraceAfterTheMainProcessHasGone) {
  Task task = Start(Shell(R"(
    setsid sh -c 'trap "sleep 0.3; echo saved; exit" TERM; echo ready; while :; do :; done' &
    wait)"));
  task.NextLine();
  task.Stop();
  EXPECT_EQ(task.Stdout(), "ready\nsaved\n");
}

TEST_P(Ending, ASuspendedCommandIsWokenToEnd) {
  Task task = Start(Shell("trap 'exit 0' TERM; echo $$; kill -STOP $$"));
  const std::string status = fmt::format("/proc/{}/status", task.NextPid());
  ASSERT_TRUE(Eventually([&] { return ReadKernelFile(status).contains("State:\tT"); }));
  task.Stop();
  EXPECT_EQ(task.Wait().cause, Cause::kStopped);
  EXPECT_EQ(task.Wait().exit_code, 0);
}

TEST_P(Ending, WhatIgnoresSigtermIsKilledAfterTheGrace) {
  Launch launch = Shell(fmt::format("trap '' TERM; {} wait", kFamily));
  launch.grace = 50ms;
  Task task = Start(launch);
  const auto family = FamilyOf(task);
  task.Stop();
  EXPECT_EQ(task.Wait().signal, SIGKILL);
  EXPECT_THAT(family, AreGone());
  EXPECT_EQ(Start(Command({"true"})).Wait().exit_code, 0) << "the next command is unharmed";
}

TEST_P(Ending, AKillCutsTheGraceShort) {
  Task task = Start(Shell("trap 'echo asked' TERM; echo ready; while :; do :; done"));
  task.NextLine();
  task.Stop();
  EXPECT_EQ(task.NextLine(), "asked");
  task.Kill();
  EXPECT_EQ(task.Wait().cause, Cause::kStopped);
  EXPECT_EQ(task.Wait().signal, SIGKILL);
}

TEST_P(Ending, AKillCatchesATreeThatKeepsForking) {
  Task task = Start(Shell(R"(
    for i in $(seq 500); do setsid sh -c 'echo $$; exec sleep 1000' & done; wait)"));

  for (int started = 0; started < 20; ++started) task.NextLine();
  task.Kill();
  std::istringstream all(task.Stdout());
  const std::vector<pid_t> children(std::istream_iterator<pid_t>(all), {});
  EXPECT_THAT(children, AreGone());
}

TEST_P(Ending, ATimeLimitIsReportedAsSuch) {
  Launch launch = Command({"sleep", "1000"});
  launch.time_limit = 50ms;
  const Exit exit = Start(launch).Wait();
  EXPECT_EQ(exit.cause, Cause::kTimedOut);
  EXPECT_EQ(exit.message, "timed out after 50ms");
  EXPECT_GE(exit.ran, 50ms);
}

TEST_P(Ending, LeftoversEndWithTheMainProcessAndDoNotChangeItsOutcome) {
  const ScratchDirectory scratch;
  Launch launch = FamilyThen("until [ -e go ]; do sleep 0.01; done; exit 4");
  launch.cwd = scratch.path();
  Task task = Start(launch);
  const auto family = FamilyOf(task);
  scratch.Write("go", "", 0600);
  EXPECT_EQ(task.Wait().cause, Cause::kExited);
  EXPECT_EQ(task.Wait().exit_code, 4);
  EXPECT_THAT(family, AreGone());
}

TEST_P(Ending, OneCommandsEndSparesItsNeighbours) {
  Task neighbour = Start(FamilyThen("wait"));
  const auto spared = FamilyOf(neighbour);
  Task task = Start(FamilyThen("wait"));
  FamilyOf(task);
  task.Kill();
  task.Wait();
  EXPECT_THAT(spared, Each(ResultOf(IsRunning, true)));
}

TEST_P(Ending, AStopThatComesFirstStartsNothing) {
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(runner().Run(Command({"true"}), {.stop = stop.get_token()}).cause,
            Cause::kNeverStarted);
}

TEST_P(Ending, AStopThatComesTooLateDoesNotHitTheNextCommand) {
  for (int round = 0; round < 50; ++round) {
    Task late = Start(Command({"echo"}));
    late.NextLine();
    late.Stop();
    late.Wait();
    ASSERT_EQ(Start(Command({"true"})).Wait().cause, Cause::kExited);
  }
}

TEST_P(Ending, AKilledWorkerLeavesNoProcessAndNoCgroup) {
  const ScratchDirectory scratch;
  Launch launch = Shell(fmt::format("trap '' TERM; exec >>pids; echo $PPID; {} wait", kFamily));
  launch.cwd = scratch.path();
  const pid_t worker = ::fork();
  ASSERT_GE(worker, 0);
  if (worker == 0) ::_exit(NewRunner(options())->Run(launch, {}).signal);

  std::vector<pid_t> pids;
  EXPECT_TRUE(Eventually([&] {
    std::istringstream lines(ReadKernelFile(scratch.path() / "pids"));
    pids.assign(std::istream_iterator<pid_t>(lines), {});
    return pids.size() == 4;
  }));
  EXPECT_EQ(CgroupsOf(worker).size(), GetParam() ? 1 : 0);
  ::kill(worker, SIGKILL);
  ::waitpid(worker, nullptr, 0);
  EXPECT_TRUE(Eventually([&] { return std::ranges::none_of(pids, IsRunning); }));
  EXPECT_THAT(CgroupsOf(worker), IsEmpty());
}

TEST_P(Ending, SignalsMeantForTheWorkerLeaveTheGuardianAlone) {
  Task task = Start(Shell("for s in INT TERM HUP QUIT; do kill -$s $PPID; done; echo $PPID"));
  const pid_t guardian = task.NextPid();
  EXPECT_EQ(task.Wait().exit_code, 0);
  EXPECT_EQ(::getsid(guardian), guardian);
  EXPECT_EQ(Start(Shell("echo $PPID")).NextPid(), guardian);
}

TEST_P(Ending, TheWorkerStandsInForAKilledGuardian) {
  // Only a cgroup still ties a process to its task once it has left the guardian's session.
  Task task = Start(Shell(fmt::format("{} sh -c 'echo $PPID; echo $$; exec sleep 1000' & wait",
                                      GetParam() ? "setsid" : "")));
  const pid_t main = task.NextPid();
  const pid_t child = task.NextPid();
  const pid_t guardian = ParentOf(main);
  ASSERT_EQ(ParentOf(guardian), ::getpid());
  ::kill(guardian, SIGKILL);

  EXPECT_EQ(task.Wait().cause, Cause::kSignalled);
  EXPECT_THAT(task.Wait().message, HasSubstr("guardian process was killed"));
  EXPECT_TRUE(Eventually([&] { return !IsRunning(main) && !IsRunning(child); }));
  EXPECT_THAT(CgroupsOf(::getpid()), IsEmpty());
  EXPECT_EQ(Start(Command({"true"})).Wait().exit_code, 0);
}

}  // namespace
}  // namespace muster::process
