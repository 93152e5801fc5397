#include <limits>

#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

using Request = v1::ReadLogsRequest;

struct Arguments {
  Selector selector;
  Request request;
  bool only_stdout = false;
  bool only_stderr = false;
  bool prefix = false;
};

Result<int> Logs(const Context& context, const Arguments& arguments) {
  Spectator spectator;
  Request request = arguments.request;
  Client client = request.follow() ? ConnectToWatch(context) : Connect(context);
  // By id, since a newer job may have the name by the time that a broken call resumes.
  MUSTER_ASSIGN(const v1::Job job, GetJob(client, arguments.selector.job));
  request.set_job(std::to_string(job.id()));
  std::string selector = request.job();
  if (const auto& task = arguments.selector.task) {
    request.set_task(*task);
    selector += fmt::format(":{}", *task);
  }
  if (arguments.only_stdout != arguments.only_stderr) {
    request.set_stream(arguments.only_stdout ? v1::OUTPUT_STREAM_STDOUT : v1::OUTPUT_STREAM_STDERR);
  }
  if (request.follow()) spectator.Watch("job " + request.job(), "muster logs -f " + selector);
  // JSON names each task anyway.
  MUSTER_TRY(arguments.prefix && !context.json ? PrintLabelledLogs(client, request)
                                               : PrintLogs(context, client, request));
  return kExitDone;
}

}  // namespace

Command LogsCommand() {
  Command command{.name = "logs",
                  .summary = "Print what a job's tasks printed, task by task",
                  .examples = R"(muster logs sweep:17
muster logs -f build
muster logs sweep --prefix | grep WARNING
muster logs sweep:17 --attempt 1 --stderr --tail 4Ki)"};
  Arguments& arguments = command.Runs(Logs);
  Request& request = arguments.request;
  command.Argument("JOB", kSelectorHelp, Into(arguments.selector, ParseSelector));
  command.Switch("-f,--follow", "Go on until the tasks have ended",
                 [&] { request.set_follow(true); });
  command.Option("--attempt", "N", "That attempt, instead of the latest",
                 Into(request, &Request::set_attempt,
                      ParseBetween<std::uint32_t, 1, std::numeric_limits<std::uint32_t>::max()>));
  command.Option("--tail", "BYTES", "Only the end of what each stream holds",
                 Into(request, &Request::set_tail_bytes, ParseBytes));
  command.Switch("--stdout", "Only stdout", arguments.only_stdout);
  command.Switch("--stderr", "Only stderr", arguments.only_stderr);
  command.Switch("--prefix", "Begin each line with the number of its task", arguments.prefix);
  return command;
}

}  // namespace muster::cli
