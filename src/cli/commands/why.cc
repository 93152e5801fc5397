#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/queries.h"
#include "client/text.h"

namespace muster::cli {
namespace {

Json ExplanationJson(const v1::Explanation& why) {
  const std::string& cause = v1::Explanation::Cause_Name(why.cause());
  Json obstacles = Json::Object();
  for (const auto& obstacle : why.obstacles()) obstacles.Add(obstacle.what(), obstacle.workers());
  return Json::Object({{"id", why.job()},
                       {"task", why.has_task() ? Json(why.task()) : Json()},
                       {"cause", absl::AsciiStrToLower(absl::StripPrefix(cause, "CAUSE_"))},
                       {"sentence", why.sentence()},
                       {"fix", why.fix()},
                       {"obstacles", obstacles},
                       {"deployment", why.deployment()},
                       {"version", why.version()}});
}

Result<int> Why(const Context& context, const Selector& selector) {
  v1::ExplainRequest request;
  request.set_job(selector.job);
  if (selector.task) request.set_task(*selector.task);
  MUSTER_ASSIGN(const v1::Explanation why, Connect(context).Explain(request));
  std::string text = Printable(why.sentence());
  if (!why.fix().empty()) text += "\nfix: " + Printable(why.fix());
  return context.Answer(ExplanationJson(why), text);
}

}  // namespace

Command WhyCommand() {
  Command command{.name = "why",
                  .summary = "Say why a job or a task is waiting, and what would fix it",
                  .examples = R"(muster why train
muster why sweep:17
muster why train --json | jq -r .cause)"};
  command.Argument("JOB", kSelectorHelp, Into(command.Runs(Why), ParseSelector));
  return command;
}

}  // namespace muster::cli
