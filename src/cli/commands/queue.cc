// The queue group, with tree and move.

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/queue_view.h"
#include "cli/formats/values.h"
#include "cli/queries.h"
#include "client/target.h"

namespace muster::cli {
namespace {

// The one that was asked for, else all.
Result<std::vector<std::string>> PartitionsToShow(const Context& context) {
  if (const std::string chosen = client::PartitionOf(context.endpoint); !chosen.empty()) {
    return std::vector{chosen};
  }
  MUSTER_ASSIGN(const auto response, Connect(context).ListPartitions({}));
  std::vector<std::string> names;
  for (const v1::Partition& partition : response.partitions()) names.push_back(partition.name());
  return names;
}

Result<int> Tree(const Context& context) {
  MUSTER_ASSIGN(const std::vector<std::string> partitions, PartitionsToShow(context));
  Context inside = context;
  std::string text;
  for (const std::string& partition : partitions) {
    inside.endpoint.partition = partition;
    MUSTER_ASSIGN(const v1::ListQueuesResponse tree, Connect(inside).ListQueues({}));
    if (context.json) {
      for (const v1::Queue& queue : tree.queues()) text += QueueJson(queue).Line();
    } else {
      text += (text.empty() ? "" : "\n") + TreeText(partition, tree);
    }
  }
  MUSTER_TRY(Print(text));
  return kExitDone;
}

Command QueueTreeCommand() {
  return {.name = "tree",
          .summary = "Show what each queue is guaranteed, uses, borrows and has waiting",
          .examples = R"(muster queue tree
muster queue tree --partition gpu
muster queue tree --json | jq -r 'select(.state == "draining").path')",
          .action = Tree};
}

Result<int> Move(const Context& context, const v1::MoveJobRequest& request) {
  MUSTER_ASSIGN(const v1::MoveJobResponse moved, Connect(context).MoveJob(request));
  return context.Answer(
      Json::Object({{"id", moved.job()}, {"from", moved.from()}, {"to", moved.to()}}),
      moved.from() == moved.to()
          ? fmt::format("job {} is in {} already", moved.job(), moved.to())
          : fmt::format("job {} moved from {} to {}", moved.job(), moved.from(), moved.to()));
}

Command QueueMoveCommand() {
  Command command{.name = "move",
                  .summary = "Move a job to another queue; its running tasks go on",
                  .examples = R"(muster queue move sweep ci.web
muster queue move 812 root.ml.urgent)"};
  v1::MoveJobRequest& request = command.Runs(Move);
  command.Argument("JOB", kJobHelp, Into(*request.mutable_job(), ParseName));
  command.Argument("QUEUE", "A leaf that you may submit to; root. may be left out",
                   Into(*request.mutable_queue(), ParseName));
  return command;
}

}  // namespace

Command QueueCommand() {
  Command group{.name = "queue",
                .summary = "Check, apply and show the queue tree, and move jobs within it",
                .examples = R"(muster queue check queues.yaml
muster queue apply queues.yaml --dry-run
muster queue tree
muster queue move sweep ci.web)"};
  for (const auto make :
       {QueueCheckCommand, QueueApplyCommand, QueueTreeCommand, QueueMoveCommand}) {
    group.Add(make());
  }
  return group;
}

}  // namespace muster::cli
