#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/serving.h"
#include "client/host.h"

namespace muster::cli {
namespace {

struct Arguments {
  server::Options server;
  WorkerFlags worker;
};

// Everything is spelled out, so that the environment cannot send the worker elsewhere.
Endpoint OwnEndpoint(const Context& context, const server::Server& server,
                     const std::string& certificate) {
  const Endpoint& given = context.endpoint;
  return {.server = (certificate.empty() ? "grpc://" : "grpcs://") + server.grpc_address(),
          .token = server.token(),
          .tls_ca = given.tls_ca.empty() ? certificate : given.tls_ca,
          .partition = given.partition.empty() ? "default" : given.partition};
}

Result<int> Up(const Context& context, const Arguments& arguments) {
  MUSTER_ASSIGN(const auto server, StartServer(context, arguments.server));
  WorkerOptions options = arguments.worker.options;
  options.endpoint = OwnEndpoint(context, *server, arguments.server.tls_cert);
  // A name that lasts lets the next `muster up` take over this worker's place at once.
  if (options.name.empty()) options.name = HostName();
  MUSTER_ASSIGN(const auto worker, worker::MakeCommandWorker(options, arguments.worker.commands));
  Remark(R"(up at {}, with the worker {} and its data in {}

In another terminal, try:
  muster run -- echo hello
  muster submit --array 1-20 --wait -- sleep 0.{{task}}
  muster jobs

Ctrl-C stops it. Queued jobs are kept for the next time.)",
         server->grpc_address(), worker->name(), HomeDirectory().string());
  return RunWorker(*worker);
}

}  // namespace

Command UpCommand() {
  Command command{.name = "up",
                  .summary = "Run a server, and one worker sized to this machine",
                  .examples = R"(muster up
muster up --cpu 4 --mem 8Gi          leave the rest of the machine alone
MUSTER_HOME=/srv/muster muster up    keep the data there)"};
  Arguments& arguments = command.Runs(Up);
  DeclareServerFlags(command, arguments.server);
  DeclareWorkerFlags(command, arguments.worker);
  return command;
}

}  // namespace muster::cli
