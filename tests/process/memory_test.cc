#include <csignal>

#include "base/limits.h"
#include "process/harness.h"

namespace muster::process {
namespace {

using ::testing::HasSubstr;

MUSTER_TEST_EITHER_WAY(Memory);

constexpr std::int64_t kLimit = 64'000'000;

Launch Limited(Launch launch) {
  launch.memory_limit = kLimit;
  return launch;
}

// Holds that much in `tail`, which cannot pass it on.
std::string Hold(std::string_view size) {
  return fmt::format("head -c {} /dev/zero | tail | sleep 1000", size);
}

TEST_P(Memory, TheWorkerSaysHowItEnforcesLimits) {
  EXPECT_THAT(runner().MemoryEnforcement(),
              ::testing::AnyOf("watch", GetParam() ? "cgroup" : "watch"));
}

TEST_P(Memory, AGreedyChildEndsTheTaskWithLimitAndPeak) {
  const Exit exit = Start(Limited(Shell(Hold("300M")))).Wait();
  EXPECT_EQ(exit.cause, Cause::kOutOfMemory);
  EXPECT_THAT(exit.message, HasSubstr("out of memory: limit 64M, peak "));
  EXPECT_GE(exit.peak_memory, kLimit);
}

TEST_P(Memory, TheLimitIsOnTheSumOfAllProcesses) {
  const std::string script =
      fmt::format("for i in 1 2 3; do setsid sh -c '{}' & done; wait", Hold("30M"));
  EXPECT_EQ(Start(Limited(Shell(script))).Wait().cause, Cause::kOutOfMemory);
}

TEST_P(Memory, ASigkillIsNotMistakenForIt) {
  const Exit exit = Start(Limited(Shell("kill -9 $$"))).Wait();
  EXPECT_EQ(exit.cause, Cause::kSignalled);
  EXPECT_EQ(exit.signal, SIGKILL);
  EXPECT_EQ(exit.exit_code, std::nullopt);
  EXPECT_THAT(exit.message, HasSubstr("signal 9"));
}

TEST_P(Memory, PagesSharedByForkOrVforkCountOnce) {
  Task task = Start(Limited(Command({"python3", "-c", R"(
import os, tempfile, time
shared = b"x" * 40_000_000
for _ in range(10):
    for _ in range(4):
        if os.fork() == 0:
            time.sleep(0.03)
            os._exit(0)
    for _ in range(4):
        os.wait()
# Opening the pipe holds the child between vfork and exec until `sh` opens the other end.
with tempfile.TemporaryDirectory() as scratch:
    os.mkfifo(gate := scratch + "/gate")
    os.posix_spawn("/bin/sh", ["sh", "-c", "sleep 0.3; : >" + gate], os.environ)
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, gate, 0, 0)])
)"})));
  EXPECT_EQ(task.Wait().exit_code, 0) << task.Wait().message << task.Stderr();
  EXPECT_GT(task.Wait().peak_memory, 40'000'000);
}

TEST_P(Memory, NeitherLimitNorPeakCarriesOverToTheNextCommand) {
  ASSERT_EQ(Start(Limited(Shell(Hold("300M")))).Wait().cause, Cause::kOutOfMemory);
  const Exit large = Start(Shell("head -c 100M /dev/zero | tail >/dev/null")).Wait();
  EXPECT_EQ(large.exit_code, 0);
  EXPECT_GT(large.peak_memory, 100 * kMiB);
  const Exit small = Start(Limited(Command({"true"}))).Wait();
  EXPECT_EQ(small.cause, Cause::kExited);
  EXPECT_LT(small.peak_memory, kLimit);
}

}  // namespace
}  // namespace muster::process
