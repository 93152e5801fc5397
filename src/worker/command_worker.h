#pragma once

#include <memory>
#include <string>

#include "muster/worker.h"

namespace muster::worker {

struct CommandOptions {
  bool use_cgroups = true;
  // With either of these, it takes the commands of users who are not administrators.
  std::string run_as;  // The account of every command. Empty for the worker's own.
  bool trust_users = false;
};

// A worker that runs commands. The program's main() must call process::ServeIfGuardian.
Result<std::unique_ptr<Worker>> MakeCommandWorker(WorkerOptions options,
                                                  const CommandOptions& commands);

}  // namespace muster::worker
