// queue check and queue apply, which read a queue file.

#include "config/queue_file.h"

#include <functional>

#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/formats/queue_view.h"
#include "cli/formats/values.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

using v1::ApplyQueuesRequest;

constexpr const char* kQueueFileHelp = "YuniKorn's queues.yaml, bare or as a ConfigMap; - is stdin";

struct QueueFileArguments {
  std::string path;
  ApplyQueuesRequest request;  // Less the file.
};

std::vector<v1::Queue> QueuesOf(const config::QueueFile& file) {
  std::vector<v1::Queue> queues;
  for (const auto& [partition, tree] : file.partitions) {
    for (const core::QueueConfig& configured : tree.queues) {
      const core::QueueSettings& settings = configured.settings;
      const auto properties = config::PropertiesOf(settings);
      v1::Queue& queue = queues.emplace_back();
      queue.set_partition(partition);
      queue.set_path(configured.path);
      queue.set_is_parent(configured.is_parent);
      queue.mutable_guaranteed()->insert(settings.guaranteed.begin(), settings.guaranteed.end());
      queue.mutable_max()->insert(settings.max.begin(), settings.max.end());
      queue.set_max_jobs(settings.max_jobs);
      queue.mutable_properties()->insert(properties.begin(), properties.end());
    }
  }
  return queues;
}

Result<int> CheckQueues(const Context& context, const QueueFileArguments& arguments) {
  MUSTER_ASSIGN(const std::string text, ReadQueueFile(arguments.path));
  const config::QueueFile file = config::ParseQueueFile(text);
  RemarkOnFile(arguments.path, file.warnings);
  if (!file.errors.empty()) return RefuseFile(context, arguments.path, file.errors);
  Listing listing(context, SettingsHeadings());
  MUSTER_TRY(listing.PrintPage(QueuesOf(file), SettingsJson, SettingsRow));
  return listing.Finish("the file is valid, and has no queues");
}

Result<int> PrintPlan(const Context& context, const v1::ApplyQueuesResponse& plan, bool dry_run) {
  if (context.json || plan.changes().empty()) {
    return context.Answer(
        Json::Object({{"dry_run", dry_run},
                      {"changes", Json::Array(plan.changes(), ChangeJson)},
                      {"warnings", Json::Array(plan.warnings(), std::identity())}}),
        "nothing changes");
  }
  Table table(ChangeHeadings(), Table::kWholeCells);
  for (const v1::QueueChange& change : plan.changes()) table.Add(ChangeRow(change));
  MUSTER_TRY(Print(table.Take()));
  const std::string changes = Counted(plan.changes_size(), "change");
  RemarkText(dry_run ? changes + " would be made; this was a dry run" : "made " + changes);
  return kExitDone;
}

Result<int> ApplyQueues(const Context& context, const QueueFileArguments& arguments) {
  ApplyQueuesRequest request = arguments.request;
  request.set_file_name(InputName(arguments.path));
  MUSTER_ASSIGN(*request.mutable_text(), ReadQueueFile(arguments.path));
  // An empty file is a valid tree, but an empty pipe is usually a command that failed.
  if (arguments.path == "-" && request.text().empty()) {
    return Fail(Code::kInvalid, "stdin is empty, so nothing was applied");
  }
  // The server would refuse it too, but a status has no room for a long list of errors.
  const std::vector<config::Finding> errors = config::ParseQueueFile(request.text()).errors;
  if (!errors.empty()) return RefuseFile(context, arguments.path, errors);
  MUSTER_ASSIGN(const v1::ApplyQueuesResponse plan, Connect(context).ApplyQueues(request));
  for (const std::string& warning : plan.warnings()) Remark("warning: {}", warning);
  return PrintPlan(context, plan, request.dry_run());
}

Result<bool> ParsePreserves(std::string_view text) {
  if (text == "drain" || text == "preserve") return text == "preserve";
  return Fail(Code::kInvalid, "'{}' is not drain or preserve", text);
}

}  // namespace

Command QueueCheckCommand() {
  Command command{.name = "check",
                  .summary = "List a file's queues, or all of its errors; needs no server",
                  .examples = R"(muster queue check queues.yaml
kubectl get configmap yunikorn-configs -o yaml | muster queue check -)"};
  command.Argument("FILE", kQueueFileHelp, Into(command.Runs(CheckQueues).path, ParseRaw));
  return command;
}

Command QueueApplyCommand() {
  Command command{.name = "apply",
                  .summary = "Change the tree to a file's, whole or not at all, while it is busy",
                  .examples = R"(muster queue apply queues.yaml --dry-run
muster queue apply queues.yaml
muster queue apply queues.yaml --removed preserve)"};
  QueueFileArguments& arguments = command.Runs(ApplyQueues);
  command.Argument("FILE", kQueueFileHelp, Into(arguments.path, ParseRaw));
  command.Switch("--dry-run", "Only print the plan", [&] { arguments.request.set_dry_run(true); });
  command.Option(
      "--removed", "drain|preserve",
      "A removed queue's jobs finish there, or under root.preserved (drain)",
      Into(arguments.request, &ApplyQueuesRequest::set_preserve_removed, ParsePreserves));
  return command;
}

}  // namespace muster::cli
