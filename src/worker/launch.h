#pragma once

#include <map>
#include <span>
#include <string>

#include "client/worker/task.h"
#include "muster/worker.h"
#include "worker/process/runner.h"

namespace muster::worker {

using Environment = std::map<std::string, std::string, std::less<>>;

// What every command inherits: the worker's own variables, less any that holds a token and any
// that Muster sets for each task.
Environment InheritedEnvironment(const char* const* variables, std::span<const std::string> tokens,
                                 const WorkerOptions& worker);

// On a worker that offers GPUs, a command sees only the cards that it was granted.
process::Launch PrepareLaunch(const client::Task& task, Environment environment, bool offers_gpus);

}  // namespace muster::worker
