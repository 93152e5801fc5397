#pragma once

#include <sys/types.h>

#include <cstdint>
#include <expected>

#include "base/file.h"
#include "worker/process/protocol.h"

namespace muster::process {

// A guardian blocks every signal. What is to outlast a command's SIGTERM stays so.
enum class Signals : std::uint8_t { kUnblocked, kBlocked };

// Starts a command as a child of this guardian, in a process group of its own and in `cgroup`
// unless that is empty. posix_spawn would do, but for the cgroup and execvp's rules.
std::expected<pid_t, StartError> Spawn(const Launch& launch, const Outputs& outputs,
                                       const Fd& cgroup, Signals signals = Signals::kUnblocked);

// Tries it: being allowed to make a group does not always mean being allowed to fill it.
bool CanSpawnInto(const Fd& cgroup);

}  // namespace muster::process
