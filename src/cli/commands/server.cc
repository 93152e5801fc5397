#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/serving.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

Result<int> Serve(const Context& context, const server::Options& options) {
  MUSTER_ASSIGN(const Serving serving, StartServer(context, options));
  Remark(
      "serving at {} (HTTP at {}); the token is in {}\n`muster ui` prints a link to the dashboard.",
      serving.server->grpc_address(), serving.server->http_address(),
      (HomeDirectory() / "server.json").string());
  AwaitStopSignal();
  Remark("stopping; running tasks go on");
  return kExitDone;
}

}  // namespace

Command ServerCommand() {
  Command command{.name = "server",
                  .summary = "Run a server, with its data in MUSTER_HOME",
                  .examples = R"(muster server
muster server --listen 0.0.0.0:7420 --tls-cert chain.pem --tls-key key.pem
muster server --queues queues.yaml       SIGHUP applies the file again
muster server --store postgresql://muster@db/muster --blobs s3://muster     One of several
muster server --lease 10s --keep 30d)"};
  DeclareServerFlags(command, command.Runs(Serve));
  DeclareLogFlag(command);
  return command;
}

}  // namespace muster::cli
