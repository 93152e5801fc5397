#include "providers/local/minder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "providers/local/log_file.h"
#include "providers/local/plan.h"
#include "worker/process/exit.h"
#include "worker/process/process_tree.h"
#include "worker/process/spawn.h"

namespace muster::providers {
namespace {

using namespace std::chrono_literals;
using Cause = process::Exit::Cause;

constexpr MonoTime kNever = MonoTime::max();
// A worker that is to end has been sent away by its server, and is probably leaving already.
constexpr Duration kTimeToLeave = 2s;
constexpr Duration kPauseBetweenKills = 100ms;

std::string Describe(const process::Exit& exit) {
  if (exit.cause == Cause::kStartFailed) return "failed to run: " + exit.message;
  if (exit.cause == Cause::kSignalled) return "was " + exit.message;
  if (exit.cause == Cause::kTimedOut) return exit.message;
  return fmt::format("exited with code {}", exit.exit_code.value_or(0));
}

// Of two minders with the same files, only one would succeed.
Result<> MarkAsBegun(const RunFiles& files) {
  MUSTER_TRY(OpenFile(files.Outcome(), O_WRONLY | O_CREAT | O_EXCL));
  const std::filesystem::path directory = files.stem.parent_path();
  MUSTER_TRY(SyncPath(directory));
  return SyncPath(directory.parent_path());
}

Fd WatchChildExits() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  return Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

class Minder {
 public:
  explicit Minder(Assignment assignment)
      : plan_(std::move(assignment.plan)), files_(std::move(assignment.files)) {}

  void Serve() {
    if (const auto main = Spawn()) {
      main_ = *main;
      has_children_ = true;
      if (plan_.launch.time_limit > 0s) time_out_at_ = MonoNow() + plan_.launch.time_limit;
    } else {
      report_ = {.cause = Cause::kStartFailed, .start_error = main.error()};
    }
    while (!IsOver()) Step();
    CopyOutput();
    std::ignore = ReplaceFile(files_.Outcome(), Describe(ExitFromReport(plan_.launch, report_)));
    lifeline_ = Fd();

    // What is spared still needs someone to read its output, and to reap it.
    time_out_at_ = terminate_at_ = kNever;
    while (has_children_) Step();
    CopyOutput();
  }

 private:
  std::expected<pid_t, process::StartError> Spawn() {
    std::array<int, 2> ends{};
    if (!child_exits_ || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        ::fcntl(lifeline_.get(), F_SETFD, FD_CLOEXEC) != 0 ||
        ::pipe2(ends.data(), O_CLOEXEC) != 0) {
      return std::unexpected(process::StartError{.number = errno});
    }
    output_ = Fd(ends[0]);
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);
    const process::Outputs outputs{.out = Fd(ends[1]),
                                   .err = Fd(::fcntl(ends[1], F_DUPFD_CLOEXEC, 0))};
    return process::Spawn(plan_.launch, outputs, Fd());
  }

  [[nodiscard]] bool IsEnding() const { return kill_at_ != kNever; }
  [[nodiscard]] bool IsOver() const { return !has_children_ || (main_ == 0 && !IsEnding()); }

  void Step() {
    AwaitEvent();
    CopyOutput();
    if (!Read(lifeline_).empty()) terminate_at_ = std::min(terminate_at_, MonoNow() + kTimeToLeave);
    ReapChildren();
    if (!IsOver()) MeetDeadlines();
  }

  void AwaitEvent() {
    std::array<pollfd, 3> sources = {{{.fd = output_.get(), .events = POLLIN},
                                      {.fd = lifeline_.get(), .events = POLLIN},
                                      {.fd = child_exits_.get(), .events = POLLIN}}};
    const MonoTime deadline = IsEnding() ? kill_at_ : std::min(time_out_at_, terminate_at_);
    const Duration wait = std::clamp<Duration>(deadline - MonoNow(), 0s, 24h);
    ::poll(sources.data(), sources.size(), static_cast<int>(ToMillis(wait + 999us)));
    if (sources[0].revents == POLLHUP) output_ = Fd();
  }

  // As much as a pipe holds, or nothing if it would have to wait.
  std::string_view Read(const Fd& source) {
    const ssize_t count = ::read(source.get(), buffer_.data(), buffer_.size());
    return {buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
  }

  void CopyOutput() { log_.Append(Read(output_)); }

  void ReapChildren() {
    Read(child_exits_);
    int status = 0;
    pid_t child = 0;
    while ((child = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (child == main_) OnMainExit(status);
    }
    has_children_ = child == 0;
  }

  void OnMainExit(int status) {
    main_ = 0;
    report_.wait_status = status;
    if (report_.cause == Cause::kExited && WIFSIGNALED(status)) report_.cause = Cause::kSignalled;
    if (!plan_.spares_leftovers && !IsEnding()) Terminate();
  }

  void MeetDeadlines() {
    const MonoTime now = MonoNow();
    if (IsEnding()) {
      if (now >= kill_at_) Kill();
    } else if (now >= time_out_at_) {
      report_.cause = Cause::kTimedOut;
      Terminate();
    } else if (now >= terminate_at_) {
      Terminate();
    }
  }

  void Terminate() {
    const std::vector<process::Process> members = tree_.List();
    tree_.Signal(members, SIGTERM);
    tree_.Signal(members, SIGCONT);  // A suspended process would never see the request.
    kill_at_ = MonoNow() + plan_.launch.grace;
  }

  void Kill() {
    tree_.Signal(tree_.List(), SIGKILL);
    kill_at_ = MonoNow() + kPauseBetweenKills;
  }

  const Plan plan_;
  const RunFiles files_;
  LogFile log_{files_.Log()};
  Fd lifeline_{kLifelineDescriptor};
  Fd child_exits_ = WatchChildExits();
  Fd output_;
  std::array<char, 64 * kKiB> buffer_{};

  process::ProcessTree tree_{::getpid()};
  pid_t main_ = 0;  // 0 once it is reaped.
  bool has_children_ = false;
  process::Report report_;
  MonoTime time_out_at_ = kNever;
  MonoTime terminate_at_ = kNever;
  MonoTime kill_at_ = kNever;
};

int Mind() {
  // Not "muster", so that whoever kills a server by that name spares its fleets' minders.
  ::prctl(PR_SET_NAME, "fleet-minder");
  const Fd input(STDIN_FILENO);
  const std::string bytes = ReadAt(input, 0, FileSize(input).value_or(0)).value_or("");
  std::optional<Assignment> assignment = DecodeAssignment(bytes);
  if (!assignment || !MarkAsBegun(assignment->files)) return EXIT_FAILURE;
  Minder(*std::move(assignment)).Serve();
  return EXIT_SUCCESS;
}

}  // namespace

void ServeIfMinder(int argc, char** argv) {
  if (argc == 1 && std::string_view(argv[0]) == kMinderName) std::_Exit(Mind());
}

}  // namespace muster::providers
