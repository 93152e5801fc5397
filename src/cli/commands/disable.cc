// disable and enable, by a worker's name or by labels.

#include "base/clock.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/formats/worker_view.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

using v1::ChangeWorkerRequest;

struct DisableArguments {
  std::string worker;
  v1::ChangeLabelRuleRequest rule;  // Its change and expiry serve a named worker too.
};

Result<int> ChangeByName(const Context& context, const DisableArguments& arguments) {
  ChangeWorkerRequest request;
  request.set_name(arguments.worker);
  request.set_change(arguments.rule.change());
  request.set_expiry_ms(arguments.rule.expiry_ms());
  MUSTER_ASSIGN(const v1::Worker worker, Connect(context).ChangeWorker(request));
  return context.Answer(WorkerJson(worker), DescribeWorker(worker, WallNow()));
}

Result<int> ChangeByLabels(const Context& context, const v1::ChangeLabelRuleRequest& rule) {
  MUSTER_ASSIGN(const v1::ListWorkersResponse matching, Connect(context).ChangeLabelRule(rule));
  const auto to_row = [now = WallNow()](const v1::Worker& worker) {
    return WorkerRow(worker, now);
  };
  MUSTER_TRY(Listing(context, WorkerHeadings()).PrintPage(matching.workers(), WorkerJson, to_row));
  const std::string labels = DescribeLabels(rule.labels());
  const std::string workers = Counted(matching.workers_size(), "worker");
  if (rule.change() == ChangeWorkerRequest::CHANGE_ENABLE) {
    Remark("lifted the rule {}, which matched {}", labels, workers);
  } else {
    Remark("the rule {} disables {}, and any that join later, {}", labels, workers,
           rule.expiry_ms() > 0 ? "for " + FormatDuration(FromMillis(rule.expiry_ms()))
                                : "until `muster enable --label` lifts it");
  }
  return kExitDone;
}

Result<int> ChangeWorkers(const Context& context, const DisableArguments& arguments) {
  return arguments.worker.empty() ? ChangeByLabels(context, arguments.rule)
                                  : ChangeByName(context, arguments);
}

// In a map, a second value would silently replace the first.
Result<> AddLabel(v1::ChangeLabelRuleRequest& rule, std::string_view text) {
  MUSTER_ASSIGN(const auto label, ParsePair(text));
  if (rule.mutable_labels()->insert({label.first, label.second}).second) return {};
  return Fail(Code::kInvalid, "a worker has only one {}; make a rule for each value", label.first);
}

DisableArguments& Changes(Command& command, ChangeWorkerRequest::Change change,
                          const char* label_help) {
  DisableArguments& arguments = command.Runs(ChangeWorkers);
  arguments.rule.set_change(change);
  command.OptionalArgument("WORKER", kWorkerHelp, Into(arguments.worker, ParseName));
  command.Option("--label", "K=V", label_help,
                 [&](std::string_view text) { return AddLabel(arguments.rule, text); });
  command.checks.emplace_back([&]() -> Result<> {
    if (arguments.worker.empty() != arguments.rule.labels().empty()) return {};
    return Fail(Code::kInvalid, "give either a WORKER or --label");
  });
  return arguments;
}

}  // namespace

Command DisableCommand() {
  Command command{.name = "disable",
                  .summary = "Give a worker nothing new, even after it restarts",
                  .examples = R"(muster disable w17
muster disable --label rack=7 --for 2h)"};
  DisableArguments& arguments =
      Changes(command, ChangeWorkerRequest::CHANGE_DISABLE,
              "Every worker with all these labels, now or later; repeatable");
  command.Option(
      "--for", "D", "Enable again after this long",
      Into(arguments.rule, &v1::ChangeLabelRuleRequest::set_expiry_ms, ParsePositiveMillis));
  return command;
}

Command EnableCommand() {
  Command command{.name = "enable",
                  .summary = "Give a disabled or draining worker tasks again",
                  .examples = R"(muster enable w17
muster enable --label rack=7)"};
  Changes(command, ChangeWorkerRequest::CHANGE_ENABLE,
          "Lift the rule of exactly these labels; repeatable");
  return command;
}

}  // namespace muster::cli
