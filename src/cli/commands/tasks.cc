#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/states.h"
#include "cli/formats/table.h"
#include "cli/formats/values.h"
#include "cli/output.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

struct TasksArguments {
  Selector selector;
  std::vector<v1::TaskState> states;
  bool group = false;
  bool csv = false;
};

Result<int> PrintGroups(const Context& context, Client& client, const v1::Job& job, bool csv) {
  MUSTER_ASSIGN(const auto groups, GroupFailures(client, job));
  if (groups.empty() && !context.json) Remark("no task of job {} has failed", job.id());
  std::string text = csv && !context.json ? CsvLine(GroupCsvHeadings()) : "";
  for (const FailureGroup& group : groups) {
    if (context.json) {
      text += GroupJson(group).Line();
    } else {
      text += csv ? CsvLine(GroupCsvRow(group)) : GroupText(group);
    }
  }
  MUSTER_TRY(Print(text));
  return kExitDone;
}

Result<int> Tasks(const Context& context, const TasksArguments& arguments) {
  Client client = Connect(context);
  MUSTER_ASSIGN(const v1::Job job, GetJob(client, arguments.selector.job));
  if (arguments.group) return PrintGroups(context, client, job, arguments.csv);
  return PrintTasks(context, client, job.id(),
                    {.states = arguments.states, .task = arguments.selector.task}, arguments.csv);
}

Result<> CheckGroup(const TasksArguments& arguments) {
  const bool only_failed = std::ranges::all_of(
      arguments.states, [](v1::TaskState state) { return state == v1::TASK_STATE_FAILED; });
  if (!arguments.group || (only_failed && !arguments.selector.task)) return {};
  return Fail(Code::kInvalid, "--group is for the failed tasks of a whole job");
}

}  // namespace

Command TasksCommand() {
  Command command{
      .name = "tasks",
      .summary = "List a job's tasks, and how each ended",
      .examples = R"(muster tasks sweep --failed --group     counts by cause, with a sample of each
muster tasks sweep --state running
muster tasks sweep --csv > sweep.csv
muster tasks sweep:17 --json            with every attempt)"};
  TasksArguments& arguments = command.Runs(Tasks);
  const auto add_state = [&](v1::TaskState state) { arguments.states.push_back(state); };
  command.Argument("JOB", kSelectorHelp, Into(arguments.selector, ParseSelector));
  command.Switch("--failed", "Only those that failed", [=] { add_state(v1::TASK_STATE_FAILED); });
  command.Option("--state", "STATE", "Only those in this state; repeatable",
                 Parsed(ParseState, add_state));
  command.Switch("--group", "Count the failures by cause", arguments.group);
  command.Switch("--csv", "Print CSV", arguments.csv);
  command.checks.emplace_back([&] { return CheckGroup(arguments); });
  return command;
}

}  // namespace muster::cli
