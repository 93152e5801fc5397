#include "worker/process/identity.h"

#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace muster::process {
namespace {

// A change of user does this by itself, unless a service manager has set the securebits.
bool DropCapabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return ::syscall(SYS_capset, &header, none.data()) == 0;
}

}  // namespace

// The C library's wrappers would signal every thread that they know of, and those are the parent's.
bool Assume(const Identity& identity) {
  // To leave root's keys behind. It fails where keyrings are barred, and then none can be read.
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  const uid_t user = identity.user;
  const gid_t group = identity.group;
  return ::syscall(SYS_setgroups, identity.groups.size(), identity.groups.data()) == 0 &&
         ::syscall(SYS_setresgid, group, group, group) == 0 &&
         ::syscall(SYS_setresuid, user, user, user) == 0 && DropCapabilities() &&
         ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

Result<bool> CanAccess(const Identity& identity, const std::filesystem::path& path, int mode) {
  constexpr int kRefused = 255;  // No errno is as high.
  const pid_t child = ::fork();
  if (child == 0) {
    if (!Assume(identity)) ::_exit(errno);
    ::_exit(::access(path.c_str(), mode) == 0 ? 0 : kRefused);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) < 0) {
    return FailErrno("start a process");
  }
  const int verdict = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
  if (verdict == 0 || verdict == kRefused) return verdict == 0;
  errno = verdict;
  return FailErrno(fmt::format("change to uid {}", identity.user));
}

}  // namespace muster::process
