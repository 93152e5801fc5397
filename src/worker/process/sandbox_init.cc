#include "worker/process/sandbox_init.h"

#include <fcntl.h>
#include <linux/keyctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <ranges>
#include <string>
#include <tuple>

#include "worker/process/kernel_files.h"
#include "worker/process/spawn.h"

namespace muster::process {
namespace {

// Unlike a command line it shows in no list of processes, and unlike a pipe it never fills.
Fd FileToInherit(std::string_view contents) {
  Fd file(::memfd_create("muster", 0));
  return file && WriteAt(file, 0, contents) ? std::move(file) : Fd();
}

Result<Launch> ReadLaunch(const Fd& file) {
  MUSTER_ASSIGN(const std::uint64_t size, FileSize(file));
  MUSTER_ASSIGN(const std::string encoded, ReadAt(file, 0, size));
  return Decode(encoded);
}

void Tell(const Fd& notes, const Note& note) {
  std::ignore = ::write(notes.get(), &note, sizeof note);
}

// Leaves the descriptors as a guardian has them, with /dev/null for stdout.
Outputs TakeOutputs() {
  Outputs outputs{.out = Fd(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)),
                  .err = Fd(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0))};
  ::dup2(STDIN_FILENO, STDOUT_FILENO);
  return outputs;
}

void ReapAll(pid_t command, const Fd& notes) {
  while (true) {
    int status = 0;
    rusage usage{};
    const pid_t child = ::wait4(-1, &status, __WALL, &usage);  // Every signal is blocked.
    if (child < 0) return;
    if (child != command) continue;
    Tell(notes, {.kind = Note::Kind::kEnded, .wait_status = status, .peak_kib = usage.ru_maxrss});
    command = 0;
  }
}

}  // namespace

std::expected<Started, StartError> SpawnSandbox(const Launch& launch, const Outputs& outputs,
                                                const Fd& cgroup) {
  const auto shortage = [] { return std::unexpected(StartError{.number = errno}); };
  std::string joined;
  for (const std::string& option : std::views::drop(launch.sandbox, 1)) {
    joined.append(option).push_back('\0');
  }
  const Fd options = FileToInherit(joined);
  if (!options) return shortage();
  const Fd order = FileToInherit(Encode(launch));
  std::array<int, 2> ends{};
  if (!order || ::pipe2(ends.data(), O_NONBLOCK) != 0) return shortage();
  Fd notes(ends[0]);
  const Fd theirs(ends[1]);
  ::fcntl(notes.get(), F_SETFD, FD_CLOEXEC);

  const Launch bubblewrap{.argv = {launch.sandbox.front(), "--args", std::to_string(options.get()),
                                   "--as-pid-1", "--die-with-parent", kSandboxInit,
                                   std::to_string(order.get()), std::to_string(theirs.get())},
                          .cwd = "/"};
  const auto pid = Spawn(bubblewrap, outputs, cgroup, Signals::kBlocked);
  if (pid) return Started{.pid = *pid, .notes = std::move(notes)};
  StartError error = pid.error();
  if (error.step == StartError::Step::kExecute && error.number != ENOMEM) {
    error.step = StartError::Step::kBuildSandbox;
  }
  return std::unexpected(error);
}

std::optional<Note> ReadNote(Fd& notes) {
  if (!notes) return std::nullopt;
  Note note;
  const ssize_t count = ::read(notes.get(), &note, sizeof note);
  if (count == sizeof note) return note;
  if (count == 0) notes = Fd();
  return std::nullopt;
}

int ServeAsInit(char** argv) {
  // The command may have the same uid, yet must not trace this process or open its descriptors.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return EXIT_FAILURE;
  // No namespace hides the worker's keyring. This fails where keyrings are barred anyway.
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  const Result<Launch> launch = ReadLaunch(Fd(static_cast<int>(NumberAfter(argv[1], ""))));
  const Fd notes(static_cast<int>(NumberAfter(argv[2], "")));
  if (!launch || ::fcntl(notes.get(), F_SETFD, FD_CLOEXEC) != 0) return EXIT_FAILURE;

  const auto command = Spawn(*launch, TakeOutputs(), Fd());
  if (!command) {
    Tell(notes, {.kind = Note::Kind::kFailed, .error = command.error()});
    return EXIT_SUCCESS;
  }
  Tell(notes, {.kind = Note::Kind::kBegan});
  ReapAll(*command, notes);
  return EXIT_SUCCESS;
}

}  // namespace muster::process
