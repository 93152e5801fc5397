#include "worker/process/guardian.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/clock.h"
#include "worker/process/cgroup.h"
#include "worker/process/exit.h"
#include "worker/process/output_pipes.h"
#include "worker/process/process_tree.h"
#include "worker/process/spawn_self.h"

namespace muster::process {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kLongestSearchForOrphans = 5s;

// As it was before it was raised, if it has been.
std::optional<rlimit>& FirstOpenFileLimit() {
  static std::optional<rlimit> first;
  return first;
}

// Does the work of a guardian that was killed, for those processes that can still be traced to it.
void KillOrphansOf(pid_t guardian) {
  ProcessTree tree(guardian);
  const MonoTime give_up = MonoNow() + kLongestSearchForOrphans;
  while (MonoNow() < give_up) {
    const std::vector<Process> members = tree.List();
    tree.Signal(members, SIGKILL);
    if (std::ranges::all_of(members, &Process::zombie)) return;
    std::this_thread::sleep_for(5ms);
  }
}

bool IsWorkersFault(const StartError& error) {
  return error.step == StartError::Step::kCreateProcess ||
         std::ranges::count(std::array{EMFILE, ENFILE, EAGAIN, ENOMEM}, error.number) > 0;
}

}  // namespace

void RaiseOpenFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
  FirstOpenFileLimit() = limit;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Result<std::unique_ptr<Guardian>> Guardian::Start(const std::optional<fs::path>& cgroup_parent) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FailErrno("create a guardian's socket");
  }
  Fd ours(ends[0]);
  Fd theirs(ends[1]);
  fs::path cgroup = cgroup_parent ? NewCgroupPath(*cgroup_parent) : fs::path();
  MUSTER_ASSIGN(const pid_t pid,
                SpawnSelf({kGuardianName, cgroup}, {theirs.get(), kDevNull, kInherited}));
  theirs = Fd();
  if (const auto& first = FirstOpenFileLimit()) ::prlimit(pid, RLIMIT_NOFILE, &*first, nullptr);

  auto guardian = std::make_unique<Guardian>(pid, std::move(ours), std::move(cgroup));
  const auto greeting = ReceiveGreeting(guardian->socket_.get());
  if (!greeting) return Fail(Code::kInternal, "a guardian process ended as soon as it started");
  guardian->greeting_ = *greeting;
  return guardian;
}

Guardian::Guardian(pid_t pid, Fd socket, fs::path cgroup)
    : pid_(pid), socket_(std::move(socket)), cgroup_(std::move(cgroup)) {}

Result<Exit> Guardian::Run(const Launch& launch, const Controls& controls) {
  const int socket = socket_.get();
  OutputPipes pipes(controls);
  {
    MUSTER_ASSIGN(const Outputs write_ends, pipes.Open());
    MUSTER_TRY(SendStart(socket, launch, write_ends));
  }
  const MonoTime sent = MonoNow();
  {
    // These run on the thread that asks, so no amount of output, and no slow reader, delays them.
    const std::stop_callback on_stop(controls.stop, [=] { SendEnd(socket, Order::Kind::kStop); });
    const std::stop_callback on_kill(controls.kill, [=] { SendEnd(socket, Order::Kind::kKill); });
    pipes.DeliverUntilReadable(socket);
  }
  const auto report = ReceiveReport(socket);
  if (!report) {
    Dismiss();
    // Unless it was told to end the command, the only order that it can have missed is the start.
    if (report.error() == Silence::kOrdersUnread && !EndRequested(controls)) {
      return Fail(Code::kUnavailable, "an idle guardian process was killed");
    }
  }
  pipes.DeliverRest();
  if (!report) return ExitWithoutGuardian(controls, MonoNow() - sent);
  if (report->cause == Exit::Cause::kStartFailed && IsWorkersFault(report->start_error)) {
    errno = report->start_error.number;
    return FailErrno("start a process");
  }
  return ExitFromReport(launch, *report);
}

void Guardian::Dismiss() {
  if (!alive()) return;
  ::shutdown(socket_.get(), SHUT_RDWR);  // Closing would not do if a fork holds a copy.
  socket_ = Fd();
  // Until it is reaped, no other process can take its pid, by which its session is known.
  siginfo_t end{};
  TEMP_FAILURE_RETRY(::waitid(P_PID, pid_, &end, WEXITED | WNOWAIT));
  if (end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED) KillOrphansOf(pid_);
  if (!cgroup_.empty()) DestroyCgroup(cgroup_);
  ::waitpid(pid_, nullptr, WNOHANG);
}

}  // namespace muster::process
