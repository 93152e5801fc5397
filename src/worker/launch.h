#pragma once

#include <map>
#include <span>
#include <string>

#include "blobs/tree.h"
#include "client/worker/task.h"
#include "muster/worker.h"
#include "worker/process/runner.h"

namespace muster::worker {

using Environment = std::map<std::string, std::string, std::less<>>;

// What every command inherits: the worker's own variables, less any that holds a token and any
// that Muster sets for each task.
Environment InheritedEnvironment(const char* const* variables, std::span<const std::string> tokens,
                                 const WorkerOptions& worker);

// On a worker that offers GPUs, a command sees only the cards that it was granted. A `directory`
// that is not empty takes the place of the command's own.
process::Launch PrepareLaunch(const client::Task& task, Environment environment, bool offers_gpus,
                              const std::string& directory = "");

// An action gets none of the worker's variables. They are read only to number its GPUs.
process::Launch PrepareAction(const client::Task& task, const v1::Action& action,
                              const re::Command& command, const Environment& inherited,
                              bool offers_gpus, const std::string& input_root);

}  // namespace muster::worker
