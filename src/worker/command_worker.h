#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "muster/worker.h"

namespace muster::worker {

struct CommandOptions {
  bool use_cgroups = true;
  // With any of these three, it takes the commands of users who are not administrators.
  std::string run_as;  // The account of every command. Empty for the worker's own.
  bool trust_users = false;
  bool sandbox = false;
  std::vector<std::filesystem::path> sandbox_mounts;  // More that a sandbox can read.
  std::vector<std::filesystem::path> secrets;         // What it may not, besides MUSTER_HOME.
  std::vector<std::string> secret_variables;          // Those that no task inherits.

  // For tasks' directories and the cache of their files. Empty for the default.
  std::filesystem::path work_directory;
  std::int64_t max_cache_bytes = std::int64_t{10} << 30;
  // A task whose files make no progress for this long, in or out, goes to another worker.
  std::chrono::microseconds stall = std::chrono::minutes(1);
};

// A worker that runs commands. The program's main() must call process::ServeIfGuardian.
Result<std::unique_ptr<Worker>> MakeCommandWorker(WorkerOptions options,
                                                  const CommandOptions& commands);

}  // namespace muster::worker
