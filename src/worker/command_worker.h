#pragma once

#include <memory>

#include "muster/worker.h"

namespace muster::worker {

struct CommandOptions {
  bool use_cgroups = true;
};

// A worker that runs commands. The program's main() must call process::ServeIfGuardian.
Result<std::unique_ptr<Worker>> MakeCommandWorker(WorkerOptions options,
                                                  const CommandOptions& commands);

}  // namespace muster::worker
