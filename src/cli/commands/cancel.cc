#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

std::string Describe(const v1::CancelResponse& response) {
  if (response.cancelled() + response.stopping() == 0) return "nothing was left to cancel";
  std::string text = "cancelled " + Counted(response.cancelled() + response.stopping(), "task");
  if (response.stopping() > 0) text += fmt::format(" ({} still stopping)", response.stopping());
  return text;
}

Result<int> Cancel(const Context& context, const Selector& selector) {
  v1::CancelRequest request;
  request.set_job(selector.job);
  if (selector.task) request.set_task(*selector.task);
  MUSTER_ASSIGN(const v1::CancelResponse response, Connect(context).Cancel(request));
  return context.Answer(Json::Object({{"id", response.job()},
                                      {"cancelled", response.cancelled()},
                                      {"stopping", response.stopping()}}),
                        fmt::format("job {}: {}", response.job(), Describe(response)));
}

}  // namespace

Command CancelCommand() {
  Command command{.name = "cancel",
                  .summary = "Cancel a job or a task, ending every process that it started",
                  .examples = R"(muster cancel sweep
muster cancel sweep:17)"};
  command.Argument("JOB", kSelectorHelp, Into(command.Runs(Cancel), ParseSelector));
  return command;
}

}  // namespace muster::cli
