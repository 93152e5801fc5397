#include "cli/commands/commands.h"
#include "cli/formats/worker_view.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

Result<int> Workers(const Context& context) {
  MUSTER_ASSIGN(const auto response, Connect(context).ListWorkers({}));
  Listing listing(context, WorkerHeadings());
  MUSTER_TRY(listing.PrintPage(response.workers(), WorkerJson, WorkerRow));
  return listing.Finish("no workers; `muster worker` starts one");
}

}  // namespace

Command WorkersCommand() {
  return {.name = "workers",
          .summary = "List workers, and how much of each is in use",
          .examples = R"(muster workers
muster workers --json | jq -r 'select(.state == "lost").name')",
          .action = Workers};
}

}  // namespace muster::cli
