#include "worker/process/guardian.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "base/random.h"
#include "worker/process/cgroup.h"
#include "worker/process/exit.h"
#include "worker/process/output_pipes.h"
#include "worker/process/process_tree.h"

namespace muster::process {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kLongestSearchForOrphans = 5s;

// In a session of its own, out of reach of the terminal's Ctrl-C, and with no environment, where
// a command could read the worker's token.
Result<pid_t> SpawnGuardian(const Fd& socket, std::string cgroup) {
  sigset_t every_signal;
  std::memset(&every_signal, 0xff, sizeof every_signal);  // sigfillset spares the C library's two.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  ::posix_spawnattr_setsigdefault(&attributes, &every_signal);
  ::posix_spawnattr_setsigmask(&attributes, &every_signal);

  std::string name = kGuardianName;
  const std::array<char*, 3> argv = {name.data(), cgroup.data(), nullptr};
  const std::array<char*, 1> env = {nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int error = ::posix_spawn_file_actions_adddup2(&actions, socket.get(), STDIN_FILENO);
  if (error == 0) {
    error = ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_RDWR, 0);
  }
  if (error == 0) error = ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t pid = 0;
  if (error == 0) {
    error = ::posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(), env.data());
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  errno = error;
  return FailErrno("start a guardian process");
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

Result<std::unique_ptr<Guardian>> Guardian::Start(const std::optional<fs::path>& cgroup_parent) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FailErrno("create a guardian's socket");
  }
  Fd ours(ends[0]);
  Fd theirs(ends[1]);
  fs::path cgroup;
  if (cgroup_parent) {
    cgroup = *cgroup_parent / fmt::format("muster-{}-{:016x}", ::getpid(), RandomNumber());
  }
  MUSTER_ASSIGN(const pid_t pid, SpawnGuardian(theirs, cgroup));
  theirs = Fd();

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
