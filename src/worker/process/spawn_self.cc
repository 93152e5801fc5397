#include "worker/process/spawn_self.h"

#include <fcntl.h>
#include <spawn.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace muster::process {
namespace {

// Returns an errno, or 0.
int Arrange(posix_spawn_file_actions_t* actions, const std::vector<int>& descriptors) {
  const auto count = static_cast<int>(descriptors.size());
  int error = 0;
  for (int i = 0; i < count && error == 0; ++i) {
    if (descriptors[i] >= 0) error = ::posix_spawn_file_actions_adddup2(actions, descriptors[i], i);
  }
  for (int i = 0; i < count && error == 0; ++i) {
    if (descriptors[i] == kDevNull)
      error = ::posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
  }
  return error != 0 ? error : ::posix_spawn_file_actions_addclosefrom_np(actions, count);
}

}  // namespace

Result<pid_t> SpawnSelf(std::vector<std::string> arguments, const std::vector<int>& descriptors) {
  sigset_t every_signal;
  std::memset(&every_signal, 0xff, sizeof every_signal);  // sigfillset spares the C library's two.
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  ::posix_spawnattr_setsigdefault(&attributes, &every_signal);
  ::posix_spawnattr_setsigmask(&attributes, &every_signal);

  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  const std::array<char*, 1> env = {nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int error = Arrange(&actions, descriptors);
  pid_t pid = 0;
  if (error == 0) {
    error = ::posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(), env.data());
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  errno = error;
  return FailErrno(fmt::format("start a {} process", arguments.front()));
}

}  // namespace muster::process
