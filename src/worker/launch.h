#pragma once

#include <map>
#include <string>
#include <string_view>

#include "client/worker/task.h"
#include "worker/process/runner.h"

namespace muster::worker {

using Environment = std::map<std::string, std::string, std::less<>>;

// What every command inherits: the worker's own variables, less any that holds its token and any
// that Muster sets for each task.
Environment InheritedEnvironment(const char* const* variables, std::string_view token,
                                 const std::string& worker_name);

process::Launch PrepareLaunch(const client::Task& task, Environment environment);

}  // namespace muster::worker
