#pragma once

#include "base/file.h"
#include "worker/process/cgroup.h"
#include "worker/process/protocol.h"

namespace muster::process {

// What a guardian keeps from one command to the next.
struct Post {
  int worker = -1;  // The socket.
  // A signalfd for SIGCHLD. Unlike a pidfd, it also tells of orphans that the guardian adopted.
  Fd child_exits;
  Cgroup cgroup;
};

// Runs one command, and returns once the guardian has no descendants left.
Report Supervise(Post& post, const Launch& launch, const Outputs& outputs);

}  // namespace muster::process
