#include <array>
#include <atomic>
#include <thread>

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

Result<v1::CancelResponse> CancelOne(Client client, const Selector& selector) {
  v1::CancelRequest request;
  request.set_job(selector.job);
  if (selector.task) request.set_task(*selector.task);
  return client.Cancel(request);
}

Result<int> PrintCancelled(const Context& context, const v1::CancelResponse& response) {
  return context.Answer(Json::Object({{"id", response.job()},
                                      {"cancelled", response.cancelled()},
                                      {"stopping", response.stopping()}}),
                        fmt::format("job {}: {}", response.job(), Describe(response)));
}

// Several at once, so that they share commits. Returns how many the caller may not cancel.
Result<std::int64_t> CancelPage(const Context& context, const Client& client, const JobPage& jobs) {
  constexpr int kAtOnce = 16;
  std::vector<Result<v1::CancelResponse>> answers(jobs.size());
  std::atomic<int> next = 0;
  for (std::array<std::jthread, kAtOnce> callers; std::jthread & caller : callers) {
    caller = std::jthread([&] {
      for (int i = next++; i < jobs.size(); i = next++) {
        answers[i] = CancelOne(client, {.job = std::to_string(jobs[i].id())});
        if (!answers[i] && answers[i].error().code == Code::kUnavailable) return;
      }
    });
  }
  std::int64_t forbidden = 0;
  for (const Result<v1::CancelResponse>& answer : answers) {
    if (answer) {
      MUSTER_TRY(PrintCancelled(context, *answer));
    } else if (answer.error().code == Code::kPermissionDenied) {
      ++forbidden;
    } else if (answer.error().code != Code::kNotFound) {  // Or else it has ended and expired.
      return std::unexpected(answer.error());
    }
  }
  return forbidden;
}

// The newest go first, so that none starts in the room that an older one leaves.
Result<int> CancelMatching(const Context& context, Client& client, const CancelArguments& given) {
  v1::ListJobsRequest filter = given.filter;
  filter.set_unfinished_only(true);
  filter.set_newest_first(true);
  std::int64_t matched = 0;
  std::int64_t forbidden = 0;
  const auto on_page = [&](const JobPage& jobs) -> Result<> {
    matched += jobs.size();
    if (!given.is_dry_run) {
      MUSTER_ASSIGN(const std::int64_t left, CancelPage(context, client, jobs));
      forbidden += left;
      return {};
    }
    for (const v1::Job& job : jobs) {
      MUSTER_TRY(context.Answer(Json::Object({{"id", job.id()}}),
                                fmt::format("job {} matches", job.id())));
    }
    return {};
  };
  MUSTER_TRY(ForEachJobPage(client, filter, kEveryJob, on_page));
  if (matched == 0) Remark("no unfinished job matches");
  if (forbidden == 0) return kExitDone;
  return Fail(Code::kPermissionDenied, "left {} that you may not cancel; --user picks your own",
              Counted(forbidden, "job"));
}

Result<int> Cancel(const Context& context, const CancelArguments& arguments) {
  Client client = Connect(context);
  if (!arguments.selector) return CancelMatching(context, client, arguments);
  MUSTER_ASSIGN(const v1::CancelResponse response, CancelOne(client, *arguments.selector));
  return PrintCancelled(context, response);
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
