// The life of a guardian process: it runs the worker's commands one after another, and exits when
// the socket closes. It starts with every signal blocked, so only SIGKILL ends it sooner.

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "worker/process/protocol.h"
#include "worker/process/runner.h"
#include "worker/process/sandbox_init.h"
#include "worker/process/spawn.h"
#include "worker/process/supervise.h"

namespace muster::process {
namespace {

Fd WatchChildExits() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  return Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

int Serve(const char* cgroup_path) {
  // Not "muster", so that whoever kills a worker by that name spares those who clean up after it.
  ::prctl(PR_SET_NAME, "task-guardian");
  Post post{
      .worker = STDIN_FILENO, .child_exits = WatchChildExits(), .cgroup = Cgroup(cgroup_path)};
  if (!post.child_exits || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return EXIT_FAILURE;
  if (post.cgroup.directory() && !CanSpawnInto(post.cgroup.directory())) post.cgroup.Abandon();

  Send(post.worker, Greeting{.cgroup_limits_memory = post.cgroup.CanLimitMemory()});
  while (const std::optional<Order> order = ReceiveOrder(post.worker)) {
    if (order->kind != Order::Kind::kStart) continue;
    // The pipes stay open here until the report is sent, so the worker wakes once, not twice.
    Send(post.worker, Supervise(post, order->launch, order->outputs));
  }
  return EXIT_SUCCESS;
}

}  // namespace

void ServeIfGuardian(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[0]) == kGuardianName) std::_Exit(Serve(argv[1]));
  if (argc == 3 && std::string_view(argv[0]) == kSandboxInit) std::_Exit(ServeAsInit(argv));
}

}  // namespace muster::process
