#pragma once

#include <sys/types.h>

#include <expected>

#include "base/file.h"
#include "worker/process/protocol.h"

namespace muster::process {

// Starts a command as a child of this guardian, in a process group of its own and in `cgroup`
// unless that is empty. posix_spawn would do, but for the cgroup and execvp's rules.
std::expected<pid_t, StartError> Spawn(const Launch& launch, const Outputs& outputs,
                                       const Fd& cgroup);

// Tries it: being allowed to make a group does not always mean being allowed to fill it.
bool CanSpawnInto(const Fd& cgroup);

}  // namespace muster::process
