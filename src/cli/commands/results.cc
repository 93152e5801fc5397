#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/output.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

struct ResultsArguments {
  std::string job;
  bool csv = false;
};

Result<int> Results(const Context& context, const ResultsArguments& arguments) {
  Client client = Connect(context);
  MUSTER_ASSIGN(const v1::Job job, GetJob(client, arguments.job));
  if (context.json || arguments.csv || !job.spec().has_handler()) {
    return PrintTasks(context, client, job.id(), {}, arguments.csv);
  }
  MUSTER_ASSIGN(const std::uint32_t missing, PrintResults(client, job));
  if (missing == 0) return kExitDone;
  Remark("no result from {} of {}; `muster tasks {}` says why", missing, job.tasks(), job.id());
  return kExitFailed;
}

}  // namespace

Command ResultsCommand() {
  Command command{
      .name = "results",
      .summary = "Print what a job's handlers returned, or how its commands ended",
      .examples =
          R"(muster results factors           one result a line, in the order of the payloads
muster results factors --csv     each beside its payload, state and time)"};
  ResultsArguments& arguments = command.Runs(Results);
  command.Argument("JOB", kJobHelp, Into(arguments.job, ParseName));
  command.Switch("--csv", "Print CSV, as `muster tasks` does", arguments.csv);
  return command;
}

}  // namespace muster::cli
