#include "worker/process/exit.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "base/units.h"

namespace muster::process {
namespace {

using Cause = Exit::Cause;

constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

Exit StartFailed(int exit_code, std::string message) {
  return {.cause = Cause::kStartFailed, .exit_code = exit_code, .message = std::move(message)};
}

Exit ExitFromStartError(const Launch& launch, const StartError& error) {
  const std::string reason = std::generic_category().message(error.number);
  if (error.step == StartError::Step::kBuildSandbox) {
    return {
        .cause = Cause::kNoSandbox,
        .message = error.number == 0 ? "bubblewrap failed" : "cannot run bubblewrap: " + reason};
  }
  if (error.step == StartError::Step::kChangeUser) {
    return StartFailed(kCannotExecute, "cannot change to the worker's --run-as account: " + reason);
  }
  if (error.step == StartError::Step::kEnterDirectory) {
    std::string message = fmt::format("cannot enter the directory {}: {}", launch.cwd, reason);
    if (!launch.sandbox.empty()) {
      message += "; it runs in a sandbox, so give another --cwd, or send its files with --upload";
    } else if (launch.identity && error.number == EACCES) {
      message += fmt::format(
          "; the worker runs commands as uid {} (--run-as), so give a --cwd that is open to it",
          launch.identity->user);
    }
    return StartFailed(kCannotExecute, std::move(message));
  }
  const std::string& program = launch.argv.front();
  // execvp says EACCES for a program that does not exist, if it could not search some directory.
  const bool missing_from_path = !program.contains('/') && !error.program_exists;
  if (error.number != ENOENT && (error.number != EACCES || !missing_from_path)) {
    return StartFailed(kCannotExecute, fmt::format("cannot run {}: {}", program, reason));
  }
  if (program.contains('/') && error.program_exists) {
    return StartFailed(kNotFound,
                       fmt::format("cannot run {}: its interpreter is missing", program));
  }
  return StartFailed(kNotFound, fmt::format("{}: command not found{}", program,
                                            launch.sandbox.empty() ? "" : " in its sandbox"));
}

std::string DescribeSignal(int signal) {
  const char* name = ::sigabbrev_np(signal);
  return name == nullptr ? fmt::format("signal {}", signal)
                         : fmt::format("signal {} (SIG{})", signal, name);
}

}  // namespace

std::optional<Exit> ExitIfMalformed(const Launch& launch) {
  if (launch.argv.empty()) return StartFailed(kNotFound, "the command is empty");
  const auto has_nul = [](const std::string& text) { return text.contains('\0'); };
  if (std::ranges::any_of(launch.argv, has_nul) || std::ranges::any_of(launch.env, has_nul) ||
      std::ranges::any_of(launch.sandbox, has_nul) || has_nul(launch.cwd)) {
    return StartFailed(kCannotExecute,
                       "an argument, an environment variable or the directory holds a NUL byte");
  }
  return std::nullopt;
}

Exit ExitFromReport(const Launch& launch, const Report& report) {
  if (report.cause == Cause::kStartFailed) return ExitFromStartError(launch, report.start_error);

  Exit exit{.cause = report.cause, .ran = report.ran, .peak_memory = report.peak_memory};
  if (WIFSIGNALED(report.wait_status)) {
    exit.signal = WTERMSIG(report.wait_status);
  } else {
    exit.exit_code = WEXITSTATUS(report.wait_status);
  }
  if (exit.cause == Cause::kSignalled) {
    exit.message = "killed by " + DescribeSignal(exit.signal);
  } else if (exit.cause == Cause::kTimedOut) {
    exit.message = "timed out after " + FormatDuration(launch.time_limit);
  } else if (exit.cause == Cause::kOutOfMemory) {
    exit.message = fmt::format("out of memory: limit {}, peak {}", FormatBytes(launch.memory_limit),
                               FormatBytes(exit.peak_memory));
  }
  return exit;
}

Exit ExitWithoutGuardian(const Controls& controls, Duration ran) {
  return {.cause = EndRequested(controls) ? Cause::kStopped : Cause::kSignalled,
          .signal = SIGKILL,
          .message = fmt::format("killed by {}, because its guardian process was killed",
                                 DescribeSignal(SIGKILL)),
          .ran = ran};
}

}  // namespace muster::process
