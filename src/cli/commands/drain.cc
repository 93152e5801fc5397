#include <thread>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/formats/worker_view.h"
#include "cli/queries.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

using v1::ChangeWorkerRequest;

constexpr Duration kDrainPoll = std::chrono::milliseconds(200);

struct DrainArguments {
  ChangeWorkerRequest request;
  bool wait = false;
};

Result<v1::Worker> AwaitEmpty(Client& client, v1::Worker worker) {
  v1::ListWorkersRequest request;
  request.set_name(worker.name());
  if (TasksHeld(worker) > 0) RemarkText(DescribeWorker(worker, WallNow()));
  while (TasksHeld(worker) > 0) {
    if (worker.state() == v1::WORKER_STATE_BUSY) {
      return Fail(Code::kConflict, "{} was enabled again, which ended the drain", worker.name());
    }
    std::this_thread::sleep_for(kDrainPoll);
    MUSTER_ASSIGN(const v1::ListWorkersResponse response, client.ListWorkers(request));
    if (response.workers().empty()) {
      // It has left the pool.
      v1::Worker gone;
      gone.set_name(worker.name());
      gone.set_node(worker.node());
      gone.set_state(v1::WORKER_STATE_DISABLED);
      return gone;
    }
    worker = response.workers(0);
  }
  return worker;
}

Result<int> Drain(const Context& context, const DrainArguments& arguments) {
  Spectator spectator;
  Client client = arguments.wait ? ConnectToWatch(context) : Connect(context);
  MUSTER_ASSIGN(v1::Worker worker, client.ChangeWorker(arguments.request));
  if (arguments.wait) {
    spectator.Watch("the drain", fmt::format("muster drain {} --wait", worker.name()));
    MUSTER_ASSIGN(worker, AwaitEmpty(client, worker));
  }
  return context.Answer(WorkerJson(worker), DescribeWorker(worker, WallNow()));
}

}  // namespace

Command DrainCommand() {
  Command command{.name = "drain",
                  .summary = "Empty a worker, at no cost to its tasks' retries",
                  .examples = R"(muster drain w17 --wait && ssh w17 reboot
muster drain w17 --deadline 30m)"};
  DrainArguments& arguments = command.Runs(Drain);
  arguments.request.set_change(ChangeWorkerRequest::CHANGE_DRAIN);
  command.Argument("WORKER", kWorkerHelp, Into(*arguments.request.mutable_name(), ParseName));
  command.Option("--deadline", "D", "Stop what still runs by then, and queue it again",
                 Into(arguments.request, &ChangeWorkerRequest::set_deadline_ms, ParseMillis));
  command.Switch("--wait", "Return once the worker holds nothing", arguments.wait);
  return command;
}

}  // namespace muster::cli
