#include <functional>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/files/fetch.h"
#include "cli/job_file.h"
#include "cli/queries.h"
#include "cli/signals.h"
#include "cli/watch.h"

namespace muster::cli {
namespace {

struct SubmitArguments {
  JobFlags job;
  bool wait = false;
};

Result<int> Submit(const Context& context, const SubmitArguments& arguments) {
  Spectator spectator;
  Client client = arguments.wait ? ConnectToWatch(context) : Connect(context);
  Courier courier(context,
                  arguments.wait ? Courier::Patience::kForever : Courier::Patience::kMinute);
  MUSTER_ASSIGN(const v1::SubmitResponse accepted, SubmitJob(client, courier, arguments.job));
  const std::string id = std::to_string(accepted.job());
  if (!arguments.wait) {
    return context.Answer(
        Json::Object({{"id", accepted.job()},
                      {"queue", accepted.queue()},
                      {"tasks", accepted.tasks()},
                      {"existing", accepted.existing()},
                      {"warnings", Json::Array(accepted.warnings(), std::identity())}}),
        id);
  }
  // With --json the one object is the finished job, which has the id too.
  if (!context.json) MUSTER_TRY(Print(id + '\n'));
  MUSTER_ASSIGN(const v1::Job job, WatchJob(client, spectator, id));
  MUSTER_ASSIGN(const int code, Summarize(context, client, job));
  if (arguments.job.command.fetch().empty()) return code;
  spectator.SetFarewell(fmt::format("stopped fetching; `muster fetch {}` gets the rest", id));
  return FetchAfterWaiting(context, client, job, code, kExitFailed);
}

}  // namespace

Command SubmitCommand() {
  Command command{.name = "submit",
                  .summary = "Queue a command, a sweep or a gang, and print the job's id",
                  .examples = R"(muster submit -n build -- make all
muster submit -n sweep --each-line params.txt --mem 2G --retries 2 -- ./simulate --seed {line}
muster submit --array 1-100 --wait -- ./render --frame {task}
find . -name '*.log' -print0 | muster submit --each-line - -0 -- gzip {line}
muster submit --after build --key "$SHA-package" -- ./package.sh
muster submit --gang 4 --spread node --gpu 8 --where gpu.model=H100 -- ./train.sh
muster submit --deployment ci --each-line tenants.txt --route {line} -- ./report {line}
muster submit -n fit --upload src --upload data.csv --fetch 'out/*.json' -- src/fit
muster submit -f train.yaml --priority 5
muster submit --handler factorize --each-line numbers.txt)"};
  SubmitArguments& arguments = command.Runs(Submit);
  command.Switch("--wait",
                 "Then wait for the job, as `muster wait` does, and get what --fetch names",
                 arguments.wait);
  DeclareJobFlagsAndFile(command, arguments.job);
  return command;
}

}  // namespace muster::cli
