#pragma once

#include <memory>
#include <thread>

#include "base/result.h"
#include "cli/command.h"
#include "cli/context.h"
#include "server/server.h"
#include "worker/command_worker.h"

// Running a server or a worker in this process, for `server`, `worker` and `up`.
namespace muster::cli {

void DeclareStoreFlag(Command& command, server::Options& options);
void DeclareBlobsFlag(Command& command, server::Options& options);
void DeclareServerFlags(Command& command, server::Options& options);
void DeclareLogFlag(Command& command);

// For work on a store itself, whose being away does not mean that a server is.
Error AsOwnFault(Error error);

struct Serving {
  std::unique_ptr<server::Server> server;
  std::jthread reloader;  // Answers SIGHUP. Last, so that it stops first.
};

// Starts one on the user's home. With --json, it announces the addresses on stdout.
Result<Serving> StartServer(const Context& context, server::Options options);

struct WorkerFlags {
  WorkerOptions options;
  worker::CommandOptions commands;
};

void DeclareWorkerFlags(Command& command, WorkerFlags& flags);

// Returns once it has left the pool. The first stop signal drains it, and the second stops it.
Result<int> RunWorker(Worker& worker);

}  // namespace muster::cli
