#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/export.h"
#include "cli/formats/job_view.h"
#include "cli/formats/states.h"
#include "cli/formats/values.h"
#include "cli/job_filter.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

struct JobsArguments {
  v1::ListJobsRequest filter;
  std::uint32_t limit = kEveryJob;
  bool exports = false;
};

Result<int> Jobs(const Context& context, const JobsArguments& arguments) {
  Client client = Connect(context);
  if (arguments.exports) {
    Export history(context, client);
    MUSTER_TRY(ForEachJobPage(client, arguments.filter, arguments.limit,
                              [&](const auto& jobs) { return history.Add(jobs); }));
    return history.Finish();
  }
  Listing listing(context, JobHeadings());
  const auto to_row = [now = WallNow()](const v1::Job& job) { return JobRow(job, now); };
  MUSTER_TRY(ForEachJobPage(client, arguments.filter, arguments.limit, [&](const auto& jobs) {
    return listing.PrintPage(jobs, JobJson, to_row);
  }));
  return listing.Finish("no jobs");
}

}  // namespace

Command JobsCommand() {
  Command command{
      .name = "jobs", .summary = "List jobs, oldest first", .examples = R"(muster jobs --unfinished
muster jobs --newest --limit 10
muster jobs --user ana --state failed
muster jobs --tag branch=main --json | jq .counts.failed
muster jobs --export > tasks.csv)"};
  JobsArguments& arguments = command.Runs(Jobs);
  v1::ListJobsRequest& filter = arguments.filter;
  DeclareJobFilter(command, filter);
  command.Option("--state", "STATE", "Only those in this state; repeatable",
                 Parsed(ParseState, [&](v1::TaskState state) { filter.add_states(state); }));
  command.Switch("--unfinished", "Only those that have not ended",
                 [&] { filter.set_unfinished_only(true); });
  command.Switch("--newest", "Newest first", [&] { filter.set_newest_first(true); });
  command.Option("--limit", "N", "At most this many",
                 Into(arguments.limit, ParseBetween<std::uint32_t, 1, kEveryJob>));
  command.Switch("--export", "Print the tasks that have run, as CSV for `muster simulate`",
                 arguments.exports);
  command.checks.emplace_back([&]() -> Result<> {
    if (!arguments.exports || !filter.newest_first()) return {};
    return Fail(Code::kInvalid, "--export counts time from the oldest job, so leave out --newest");
  });
  return command;
}

}  // namespace muster::cli
