#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/formats/worker_view.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

Result<int> Workers(const Context& context, const bool& summarizes) {
  Client client = Connect(context);
  if (summarizes) {
    MUSTER_ASSIGN(const v1::Overview pool, client.GetOverview({}));
    return context.Answer(OverviewJson(pool), DescribeOverview(pool, WallNow()));
  }
  MUSTER_ASSIGN(const auto response, client.ListWorkers({}));
  Listing listing(context, WorkerHeadings());
  const auto to_row = [now = WallNow()](const v1::Worker& worker) {
    return WorkerRow(worker, now);
  };
  MUSTER_TRY(listing.PrintPage(response.workers(), WorkerJson, to_row));
  return listing.Finish("no workers; `muster worker` starts one");
}

}  // namespace

Command WorkersCommand() {
  Command command{.name = "workers",
                  .summary = "List workers, and how much of each is in use",
                  .examples = R"(muster workers
muster workers --summary
muster workers --json | jq -r 'select(.state == "lost").name')"};
  command.Switch("--summary", "Count them by state, and show label rules and unmet demand",
                 command.Runs(Workers));
  return command;
}

}  // namespace muster::cli
