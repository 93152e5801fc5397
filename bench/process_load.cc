#include "process_load.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "client/target.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

constexpr std::uint32_t kWarmUpRuns = 5;

Result<> RunOnce(CommandLine command) {
  command.front() =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename(command.front());
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = 0;
  errno = ::posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ);
  if (errno != 0 || ::waitpid(child, &status, 0) < 0) return FailErrno("run " + command.front());
  if (status == 0) return {};
  return Fail(Code::kInternal, "{} failed", command.front());
}

Result<std::string> TimeWholeRuns(const CommandLine& command, std::uint32_t times) {
  std::vector<double> millis;
  for (std::uint32_t run = 0; run < kWarmUpRuns + times; ++run) {
    const Stopwatch stopwatch;
    MUSTER_TRY(RunOnce(command));
    if (run >= kWarmUpRuns) millis.push_back(stopwatch.seconds() * 1000);
  }
  std::ranges::sort(millis);
  return fmt::format(R"("p50_ms": {:.3f})", millis[(millis.size() - 1) / 2]);
}

}  // namespace

Result<std::string> MeasureRun(const ScratchPool& /*pool*/, std::uint32_t times) {
  return TimeWholeRuns({"muster", "run", "--", "true"}, times);
}

Result<std::string> MeasureCall(const ScratchPool& /*pool*/, std::uint32_t times) {
  MUSTER_ASSIGN(const std::vector<client::Target> targets, client::Resolve({}));
  ::setenv("BENCH_AUTHORIZATION", ("Bearer " + targets.front().token).c_str(), /*replace=*/1);
  return TimeWholeRuns({"minimal-client", targets.front().address.host_and_port}, times);
}

}  // namespace muster::bench
