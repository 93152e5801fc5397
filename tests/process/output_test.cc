#include <fcntl.h>

#include <random>

#include "base/limits.h"
#include "process/harness.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

using namespace std::chrono_literals;

TEST(Output, StreamsArriveApartAndUnaltered) {
  std::mt19937 random(1);
  std::string noise(kMiB + 1, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  const ScratchDirectory scratch;
  scratch.Write("noise", noise, 0600);

  const auto runner = NewRunner();
  Launch launch = Shell("cat noise noise >&2 & cat noise; wait");
  launch.cwd = scratch.path();
  Task task(*runner, launch);
  EXPECT_TRUE(task.Stdout() == noise);
  EXPECT_TRUE(task.Stderr() == noise + noise);
}

TEST(Output, AFloodTakesNoMemory) {
  const auto peak_kib = [] { return NumberAfter(ReadKernelFile("/proc/self/status"), "VmHWM:"); };
  const std::int64_t before = peak_kib();
  std::size_t total = 0;
  NewRunner()->Run(Shell("head -c 256M /dev/zero"),
                   {.on_output = [&](Stream, std::string_view bytes) { total += bytes.size(); }});
  EXPECT_EQ(total, 256 * kMiB);
  EXPECT_LT(peak_kib() - before, 32 * 1024);
}

TEST(Output, AStuckReaderDelaysNeitherAStopNorATimeout) {
  for (const Cause cause : {Cause::kStopped, Cause::kTimedOut}) {
    Launch launch = Shell("echo $$; exec yes");
    if (cause == Cause::kTimedOut) launch.time_limit = 200ms;
    std::stop_source stop;
    pid_t pid = 0;
    const auto stall_until_it_ends = [&](Stream, std::string_view bytes) {
      if (pid != 0) return;
      pid = std::stoi(std::string(bytes));
      if (cause == Cause::kStopped) stop.request_stop();
      EXPECT_TRUE(Eventually([&] { return !IsRunning(pid); }));
    };
    const Controls controls{.on_output = stall_until_it_ends, .stop = stop.get_token()};
    EXPECT_EQ(NewRunner()->Run(launch, controls).cause, cause);
  }
}

TEST(Output, AnOutsiderThatHoldsThePipeHoldsNothingUp) {
  const auto runner = NewRunner();
  Task task(*runner, Shell("echo $$; exec sleep 1000"));
  const Result<Fd> pipe = OpenFile(fmt::format("/proc/{}/fd/1", task.NextPid()), O_WRONLY);
  ASSERT_TRUE(pipe);
  task.Stop();
  EXPECT_EQ(task.Wait().cause, Cause::kStopped);
}

}  // namespace
}  // namespace muster::process
