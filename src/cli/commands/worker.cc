#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "worker/process/runner.h"

namespace muster::cli {
namespace {

Result<int> Work(const Context& context, const WorkerFlags& flags) {
  BlockStopSignals();
  process::RaiseOpenFileLimit();  // It holds the directory of each task that it has fetched.
  WorkerOptions options = flags.options;
  options.endpoint = context.endpoint;
  MUSTER_ASSIGN(const auto worker, worker::MakeCommandWorker(options, flags.commands));
  if (context.json) MUSTER_TRY(Print(Json::Object({{"name", worker->name()}}).Line()));
  return RunWorker(*worker);
}

}  // namespace

Command WorkerCommand() {
  Command command{.name = "worker",
                  .summary = "Run tasks on this machine; SIGTERM drains it",
                  .examples = R"(muster worker
muster worker --name w2 --cpu 4 --mem 8Gi --resource licence=2
muster worker --gpu 8 --size large --generation v10 --label rack=r1
muster worker --deployment ci:v2         take what `muster rollout` sends to that version
sudo muster worker --run-as builds       take users' commands, and run them as builds
muster worker --name "$MUSTER_WORKER" --fleet "$MUSTER_FLEET"     in a fleet's start script
MUSTER_TOKEN=... muster worker --server head.example.com:7420 --tls-ca ca.pem)"};
  WorkerFlags& flags = command.Runs(Work);
  DeclareWorkerFlags(command, flags);
  command.Option("--fleet", "FLEET", "The fleet that ordered it, whose template fills in the rest",
                 Into(flags.options.fleet, ParseLabel));
  DeclareLogFlag(command);
  return command;
}

}  // namespace muster::cli
