#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/exit_codes.h"
#include "cli/formats/values.h"
#include "cli/job_filter.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

struct CancelArguments {
  std::optional<Selector> selector;
  v1::ListJobsRequest filter;
  bool is_dry_run = false;
};

std::string Describe(const v1::CancelResponse& response) {
  if (response.cancelled() + response.stopping() == 0) return "nothing was left to cancel";
  std::string text = "cancelled " + Counted(response.cancelled() + response.stopping(), "task");
  if (response.stopping() > 0) text += fmt::format(" ({} still stopping)", response.stopping());
  return text;
}

Result<int> CancelOne(const Context& context, Client& client, const Selector& selector) {
  v1::CancelRequest request;
  request.set_job(selector.job);
  if (selector.task) request.set_task(*selector.task);
  MUSTER_ASSIGN(const v1::CancelResponse response, client.Cancel(request));
  return context.Answer(Json::Object({{"id", response.job()},
                                      {"cancelled", response.cancelled()},
                                      {"stopping", response.stopping()}}),
                        fmt::format("job {}: {}", response.job(), Describe(response)));
}

// The newest go first, so that none starts in the room that an older one leaves.
Result<int> CancelMatching(const Context& context, Client& client, const CancelArguments& given) {
  v1::ListJobsRequest filter = given.filter;
  filter.set_unfinished_only(true);
  filter.set_newest_first(true);
  std::int64_t matched = 0;
  std::int64_t forbidden = 0;
  MUSTER_TRY(ForEachJobPage(client, filter, kEveryJob, [&](const JobPage& jobs) -> Result<> {
    for (const v1::Job& job : jobs) {
      ++matched;
      const Result<int> done = given.is_dry_run
                                   ? context.Answer(Json::Object({{"id", job.id()}}),
                                                    fmt::format("job {} matches", job.id()))
                                   : CancelOne(context, client, {.job = std::to_string(job.id())});
      if (done) continue;
      if (done.error().code != Code::kPermissionDenied) return std::unexpected(done.error());
      ++forbidden;
    }
    return {};
  }));
  if (matched == 0) Remark("no unfinished job matches");
  if (forbidden == 0) return kExitDone;
  return Fail(Code::kPermissionDenied, "left {} that you may not cancel; --user picks your own",
              Counted(forbidden, "job"));
}

Result<int> Cancel(const Context& context, const CancelArguments& arguments) {
  Client client = Connect(context);
  return arguments.selector ? CancelOne(context, client, *arguments.selector)
                            : CancelMatching(context, client, arguments);
}

}  // namespace

Command CancelCommand() {
  Command command{.name = "cancel",
                  .summary = "Cancel jobs or a task, ending every process that they started",
                  .examples = R"(muster cancel sweep
muster cancel sweep:17
muster cancel --queue ci.web --tag branch=old --dry-run)"};
  CancelArguments& arguments = command.Runs(Cancel);
  command.OptionalArgument("JOB", kSelectorHelp, Into(arguments.selector, ParseSelector));
  DeclareJobFilter(command, arguments.filter);
  command.Switch("--dry-run", "Only list the jobs that match", arguments.is_dry_run);
  command.checks.emplace_back([&]() -> Result<> {
    const bool has_filter = arguments.filter.ByteSizeLong() > 0;
    if (arguments.selector ? !has_filter && !arguments.is_dry_run : has_filter) return {};
    return Fail(Code::kInvalid,
                "give a JOB alone, or else choose jobs with --name, --queue, --user or --tag");
  });
  return command;
}

}  // namespace muster::cli
