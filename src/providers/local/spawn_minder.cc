#include "providers/local/spawn_minder.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>

#include "base/file.h"
#include "base/log.h"

namespace muster::providers {
namespace {

Result<Fd> OpenLifeline(const std::filesystem::path& path) {
  if (::mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0 && errno != EEXIST) {
    return FailErrno("create " + path.string());
  }
  // For writing too, or it would be at its end whenever no server had it open.
  return OpenFile(path, O_RDWR | O_NONBLOCK);
}

// It holds a token, which is thus on no disk and in no arguments.
Result<Fd> InMemory(std::string_view bytes) {
  Fd file(::memfd_create("plan", MFD_CLOEXEC));
  if (!file) return FailErrno("create a file in memory");
  MUSTER_TRY(WriteAt(file, 0, bytes));
  return file;
}

// Returns an errno, or 0.
int ArrangeDescriptors(posix_spawn_file_actions_t* actions, const Fd& input, const Fd& lifeline) {
  int error = ::posix_spawn_file_actions_adddup2(actions, input.get(), STDIN_FILENO);
  if (error == 0) {
    error = ::posix_spawn_file_actions_adddup2(actions, lifeline.get(), kLifelineDescriptor);
  }
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    if (error != 0) return error;
    error = ::posix_spawn_file_actions_addopen(actions, output, "/dev/null", O_RDWR, 0);
  }
  if (error != 0) return error;
  return ::posix_spawn_file_actions_addclosefrom_np(actions, kLifelineDescriptor + 1);
}

// With every signal blocked, so that only SIGKILL ends it before its command.
Result<pid_t> Spawn(const Fd& input, const Fd& lifeline) {
  sigset_t every_signal;
  std::memset(&every_signal, 0xff, sizeof every_signal);  // sigfillset spares the C library's two.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  ::posix_spawnattr_setsigdefault(&attributes, &every_signal);
  ::posix_spawnattr_setsigmask(&attributes, &every_signal);

  std::string name = kMinderName;
  const std::array<char*, 2> argv = {name.data(), nullptr};
  const std::array<char*, 1> env = {nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int error = ArrangeDescriptors(&actions, input, lifeline);
  pid_t pid = 0;
  if (error == 0) {
    error = ::posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(), env.data());
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  errno = error;
  return FailErrno("start a process");
}

// A thread that only waits is cheap beside the processes that it waits for.
void ReapLater(pid_t child) {
  try {
    std::thread([child] { TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0)); }).detach();
  } catch (const std::system_error& error) {
    Log("process {} will stay as a zombie, for want of a thread: {}", child, error.what());
  }
}

}  // namespace

Result<> SpawnMinder(const Assignment& assignment) {
  MUSTER_TRY(MakeDirectories(assignment.files.stem.parent_path()));
  MUSTER_ASSIGN(const Fd input, InMemory(Encode(assignment)));
  MUSTER_ASSIGN(const Fd lifeline, OpenLifeline(assignment.files.Lifeline()));
  MUSTER_ASSIGN(const pid_t minder, Spawn(input, lifeline));
  ReapLater(minder);
  return {};
}

}  // namespace muster::providers
