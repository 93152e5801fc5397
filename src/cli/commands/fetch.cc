#include "cli/files/fetch.h"

#include <functional>

#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

struct FetchArguments {
  Selector selector;
  std::string into;
};

Result<int> Fetch(const Context& context, const FetchArguments& arguments) {
  Client client = Connect(context);
  MUSTER_ASSIGN(const v1::Job job, GetJob(client, arguments.selector.job));
  MUSTER_ASSIGN(
      const Fetched fetched,
      FetchFiles(context, client, job, {.task = arguments.selector.task, .into = arguments.into}));
  MUSTER_TRY(
      context.Answer(Json::Object({{"id", job.id()},
                                   {"tasks", fetched.tasks},
                                   {"files", fetched.files},
                                   {"bytes", fetched.bytes},
                                   {"unfinished", fetched.unfinished},
                                   {"unmatched", Json::Array(fetched.unmatched, std::identity())}}),
                     fetched.sentence));
  if (fetched.unfinished == 0) return kExitDone;
  Remark("{} yet to end; fetch again after `muster wait {}`", Counted(fetched.unfinished, "task"),
         job.id());
  return kExitFailed;
}

}  // namespace

Command FetchCommand() {
  Command command{
      .name = "fetch",
      .summary = "Bring back the files that a job's --fetch matched, or a build's outputs",
      .examples = R"(muster fetch train                    into the current directory
muster fetch sweep --into results     results/1/, results/2/ and so on, by task
muster fetch sweep:17 --into odd      one task's, with no directory of its own)"};
  FetchArguments& arguments = command.Runs(Fetch);
  command.Argument("JOB", kSelectorHelp, Into(arguments.selector, ParseSelector));
  command.Option("--into", "DIR", "Where to put them, which is made if need be (here)",
                 Into(arguments.into, ParsePath));
  return command;
}

}  // namespace muster::cli
