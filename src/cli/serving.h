#pragma once

#include <memory>

#include "base/result.h"
#include "cli/command.h"
#include "cli/context.h"
#include "server/server.h"
#include "worker/command_worker.h"

// Running a server or a worker in this process, for `server`, `worker` and `up`.
namespace muster::cli {

void DeclareStoreFlag(Command& command, server::Options& options);
void DeclareServerFlags(Command& command, server::Options& options);

// Starts one on the user's home. With --json, it announces the addresses on stdout.
Result<std::unique_ptr<server::Server>> StartServer(const Context& context,
                                                    server::Options options);

struct WorkerFlags {
  WorkerOptions options;
  worker::CommandOptions commands;
};

void DeclareWorkerFlags(Command& command, WorkerFlags& flags);

// Returns once it has left the pool. The first stop signal drains it, and the second stops it.
Result<int> RunWorker(Worker& worker);

}  // namespace muster::cli
