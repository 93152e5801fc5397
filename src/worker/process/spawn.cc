#include "worker/process/spawn.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <ranges>
#include <span>
#include <tuple>

#include "base/limits.h"

namespace muster::process {
namespace {

using Step = StartError::Step;

constexpr int kVforkFlags = CLONE_VM | CLONE_VFORK;

// The child borrows the guardian's memory, and the guardian sleeps until it has called exec or
// exited. So the child reads its instructions from here, and leaves its error here.
struct Plan {
  char** argv = nullptr;
  char** env = nullptr;
  const char* cwd = nullptr;
  const Identity* identity = nullptr;
  int out = -1;
  int err = -1;
  int cgroup_to_join = -1;
  pid_t guardian = 0;
  Signals signals = Signals::kUnblocked;
  StartError error;
};

bool JoinCgroup(int directory) {
  return ::write(::openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) == 1;
}

// Each step leaves its name, for the error. This returns only if one fails.
[[gnu::no_sanitize_address]] void TakeSteps(Plan& plan) {
  // The guardian's stdout is /dev/null, and its descriptors above 2 all close on exec.
  if ((plan.cgroup_to_join >= 0 && !JoinCgroup(plan.cgroup_to_join)) || ::setpgid(0, 0) != 0 ||
      ::dup2(STDOUT_FILENO, STDIN_FILENO) < 0 || ::dup2(plan.out, STDOUT_FILENO) < 0 ||
      ::dup2(plan.err, STDERR_FILENO) < 0) {
    return;
  }
  if (plan.identity != nullptr) {
    plan.error.step = Step::kChangeUser;
    // Only a pipe's owner can open it again, as /dev/stdout. Most commands manage without.
    for (const int pipe : {plan.out, plan.err}) {
      std::ignore = ::fchown(pipe, plan.identity->user, plan.identity->group);
    }
    if (!Assume(*plan.identity)) return;
  }
  // After the change of user, which would clear it.
  plan.error.step = Step::kCreateProcess;
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != plan.guardian) return;

  plan.error.step = Step::kEnterDirectory;
  if (*plan.cwd != '\0' && ::chdir(plan.cwd) != 0) return;

  plan.error.step = Step::kExecute;
  environ = plan.env;  // Where execvp looks for PATH.
  sigset_t no_signals;
  ::sigemptyset(&no_signals);
  if (plan.signals == Signals::kUnblocked) ::sigprocmask(SIG_SETMASK, &no_signals, nullptr);
  ::execvp(plan.argv[0], plan.argv);
}

// Neither is instrumented, since a frame that never returns would leave its stack poisoned.
[[gnu::no_sanitize_address]] int BecomeCommand(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);
  TakeSteps(plan);
  plan.error.number = errno;
  return 127;
}

// As clone(3), for the flag that only clone3 takes. The C library has no wrapper for it, and
// syscall(3) cannot return onto a new stack.
pid_t CloneIntoCgroup([[maybe_unused]] Plan& plan, [[maybe_unused]] std::span<std::byte> stack,
                      [[maybe_unused]] int cgroup) {
  std::int64_t result = -ENOSYS;
#if defined(__x86_64__)
  clone_args arguments{.flags = kVforkFlags | CLONE_INTO_CGROUP,
                       .exit_signal = SIGCHLD,
                       .stack = reinterpret_cast<std::uintptr_t>(stack.data()),
                       .stack_size = stack.size(),
                       .cgroup = static_cast<std::uint64_t>(cgroup)};
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "mov %%rdx, %%rdi\n"  // In the child: exit(BecomeCommand(&plan)).
      "call *%%rbx\n"
      "mov %%eax, %%edi\n"
      "mov %[exit], %%eax\n"
      "syscall\n"
      "1:"
      : "=a"(result)
      : "0"(std::int64_t{SYS_clone3}), "D"(&arguments), "S"(sizeof arguments), "d"(&plan),
        "b"(&BecomeCommand), [exit] "i"(SYS_exit)
      : "rcx", "r11", "cc", "memory");
#endif
  if (result >= 0) return static_cast<pid_t>(result);
  errno = static_cast<int>(-result);
  return -1;
}

pid_t Clone(Plan& plan, std::span<std::byte> stack, const Fd& cgroup) {
  if (cgroup) {
    const pid_t child = CloneIntoCgroup(plan, stack, cgroup.get());
    if (child >= 0 || (errno != ENOSYS && errno != E2BIG)) return child;
    // Moving in afterwards works everywhere, but takes a lock that all forks share.
    plan.cgroup_to_join = cgroup.get();
  }
  return ::clone(BecomeCommand, stack.data() + stack.size(), kVforkFlags | SIGCHLD, &plan);
}

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool ProgramExists(const Launch& launch) {
  constexpr std::string_view kPath = "PATH=";
  const std::string& program = launch.argv.front();
  const auto is_in = [&](std::string_view directory) {
    return ::access((std::filesystem::path(launch.cwd) / directory / program).c_str(), F_OK) == 0;
  };
  if (program.contains('/')) return is_in("");
  const auto path = std::ranges::find_if(
      launch.env, [&](const std::string& entry) { return entry.starts_with(kPath); });
  const std::string_view directories =
      path == launch.env.end() ? "/bin:/usr/bin" : std::string_view(*path).substr(kPath.size());
  return std::ranges::any_of(std::views::split(directories, ':'),
                             [&](const auto piece) { return is_in({piece.begin(), piece.end()}); });
}

}  // namespace

std::expected<pid_t, StartError> Spawn(const Launch& launch, const Outputs& outputs,
                                       const Fd& cgroup, Signals signals) {
  std::vector<char*> argv = Pointers(launch.argv);
  std::vector<char*> env = Pointers(launch.env);
  Plan plan{.argv = argv.data(),
            .env = env.data(),
            .cwd = launch.cwd.c_str(),
            .identity = launch.identity ? &*launch.identity : nullptr,
            .out = outputs.out.get(),
            .err = outputs.err.get(),
            .guardian = ::getpid(),
            .signals = signals};

  // execvp copies argv onto the stack to run a script that has no "#!".
  static std::vector<std::byte> stack;
  constexpr std::size_t kStackAlignment = 16;
  stack.resize(std::max(stack.size(), 64 * kKiB + argv.size() * kStackAlignment));

  char** const own_environment = environ;
  const pid_t child = Clone(plan, stack, cgroup);
  environ = own_environment;
  if (child < 0) return std::unexpected(StartError{.number = errno});
  if (plan.error.number == 0) return child;
  ::waitpid(child, nullptr, 0);
  plan.error.program_exists = plan.error.step == Step::kExecute && ProgramExists(launch);
  return std::unexpected(plan.error);
}

bool CanSpawnInto(const Fd& cgroup) {
  const auto discard = [] { return Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)); };
  // No program has an empty name, so at best the child gets as far as exec.
  const auto child = Spawn({.argv = {""}}, {.out = discard(), .err = discard()}, cgroup);
  if (child) ::waitpid(*child, nullptr, 0);
  return !child && child.error().step == Step::kExecute;
}

}  // namespace muster::process
