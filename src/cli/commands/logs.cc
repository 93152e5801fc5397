#include <limits>

#include "base/limits.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

using v1::ReadLogsRequest;

struct LogsArguments {
  Selector selector;
  ReadLogsRequest request;
  bool only_stdout = false;
  bool only_stderr = false;
  bool prefix = false;
  std::optional<std::uint32_t> rank;
};

Result<std::optional<std::uint64_t>> ChosenTask(const LogsArguments& arguments,
                                                const v1::Job& job) {
  if (!arguments.rank) return arguments.selector.task;
  if (!job.has_gang()) {
    return Fail(Code::kInvalid, "job {0} is not a gang, so it has no ranks; write {0}:TASK",
                job.id());
  }
  if (*arguments.rank >= job.tasks()) {
    return Fail(Code::kNotFound, "the ranks of job {} are from 0 to {}", job.id(), job.tasks() - 1);
  }
  return std::uint64_t{job.first_task()} + *arguments.rank;
}

Result<int> Logs(const Context& context, const LogsArguments& arguments) {
  Spectator spectator;
  ReadLogsRequest request = arguments.request;
  Client client = request.follow() ? ConnectToWatch(context) : Connect(context);
  // By id, since a newer job may have the name by the time that a broken call resumes.
  MUSTER_ASSIGN(const v1::Job job, GetJob(client, arguments.selector.job));
  request.set_job(std::to_string(job.id()));
  std::string selector = request.job();
  MUSTER_ASSIGN(const std::optional<std::uint64_t> task, ChosenTask(arguments, job));
  if (task) {
    request.set_task(*task);
    selector += fmt::format(":{}", *task);
  }
  if (arguments.only_stdout != arguments.only_stderr) {
    request.set_stream(arguments.only_stdout ? v1::OUTPUT_STREAM_STDOUT : v1::OUTPUT_STREAM_STDERR);
  }
  if (request.follow()) spectator.Watch("job " + request.job(), "muster logs -f " + selector);
  if (job.has_gang() && !task && (request.follow() || arguments.prefix)) {
    MUSTER_TRY(PrintGangLogs(context, client, job, request));
  } else if (arguments.prefix && !context.json) {  // JSON names each task anyway.
    MUSTER_TRY(PrintLabelledLogs(client, request));
  } else {
    MUSTER_TRY(PrintLogs(context, client, request));
  }
  return kExitDone;
}

}  // namespace

Command LogsCommand() {
  Command command{.name = "logs",
                  .summary = "Print what a job's tasks printed, task by task",
                  .examples = R"(muster logs sweep:17
muster logs -f build
muster logs -f train --rank 0
muster logs sweep --prefix | grep WARNING
muster logs sweep:17 --attempt 1 --stderr --tail 4Ki)"};
  LogsArguments& arguments = command.Runs(Logs);
  ReadLogsRequest& request = arguments.request;
  command.Argument("JOB", kSelectorHelp, Into(arguments.selector, ParseSelector));
  command.Switch("-f,--follow", "Go on until the tasks have ended",
                 [&] { request.set_follow(true); });
  command.Option("--rank", "N", "Only that member of a gang",
                 Into(arguments.rank, ParseBetween<std::uint32_t, 0, kMaxGangMembers - 1>));
  command.Option("--attempt", "N", "That attempt, instead of the latest",
                 Into(request, &ReadLogsRequest::set_attempt,
                      ParseBetween<std::uint32_t, 1, std::numeric_limits<std::uint32_t>::max()>));
  command.Option("--tail", "BYTES", "Only the end of what each stream holds",
                 Into(request, &ReadLogsRequest::set_tail_bytes, ParseBytes));
  command.Switch("--stdout", "Only stdout", arguments.only_stdout);
  command.Switch("--stderr", "Only stderr", arguments.only_stderr);
  command.Switch("--prefix", "Begin each line with the number of its task", arguments.prefix);
  command.checks.emplace_back([&]() -> Result<> {
    if (!arguments.rank || !arguments.selector.task) return {};
    return Fail(Code::kInvalid, "give --rank or JOB:TASK, not both");
  });
  return command;
}

}  // namespace muster::cli
