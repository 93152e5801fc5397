#include "cli/output.h"

#include <algorithm>
#include <map>

#include "cli/console.h"
#include "cli/formats/line_labels.h"
#include "cli/formats/log_json.h"
#include "cli/formats/rank_lines.h"
#include "cli/formats/task_view.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

Result<> ForEachMatch(Client& client, std::uint64_t job, const TaskFilter& filter,
                      const std::function<Result<>(const TaskPage&)>& on_page) {
  if (!filter.task) return ForEachTaskPage(client, job, filter.states, on_page);
  TaskPage page;
  MUSTER_ASSIGN(*page.Add(), GetTask(client, job, *filter.task));
  if (!filter.states.empty() && std::ranges::count(filter.states, page[0].state()) == 0) return {};
  return on_page(page);
}

void RemarkIfRestarted(const v1::LogPosition& last, const v1::LogPosition& place) {
  if (last.attempt() > 0 && place.task() == last.task() && place.attempt() != last.attempt()) {
    Remark("task {} started again; attempt {} follows", place.task(), place.attempt());
  }
}

Result<> PrintMixedJson(Client& client, const v1::ReadLogsRequest& request) {
  std::map<std::uint64_t, LogJson> by_task;
  MUSTER_TRY(client.ReadLogs(request, [&](const v1::LogChunk& chunk) {
    return Print(by_task[chunk.next().task()].Add(chunk));
  }));
  for (auto& [task, json] : by_task) MUSTER_TRY(Print(json.Finish()));
  return {};
}

}  // namespace

Result<> PrintLogs(const Context& context, Client& client, const v1::ReadLogsRequest& request) {
  LogJson json;
  v1::LogPosition last;
  MUSTER_TRY(client.ReadLogs(request, [&](const v1::LogChunk& chunk) {
    if (context.json) return Print(json.Add(chunk));
    RemarkIfRestarted(last, chunk.next());
    last = chunk.next();
    return (chunk.stream() == v1::OUTPUT_STREAM_STDERR ? PrintToStderr : Print)(chunk.data());
  }));
  return Print(json.Finish());
}

Result<> PrintLabelledLogs(Client& client, const v1::ReadLogsRequest& request) {
  LineLabels out;
  LineLabels err;
  const auto end_lines = [&]() -> Result<> {
    MUSTER_TRY(Print(out.EndLine()));
    return PrintToStderr(err.EndLine());
  };
  v1::LogPosition last;
  const auto print = [&](const v1::LogChunk& chunk) -> Result<> {
    const v1::LogPosition& place = chunk.next();
    if (place.task() != last.task() || place.attempt() != last.attempt()) {
      MUSTER_TRY(end_lines());
    }
    RemarkIfRestarted(last, place);
    last = place;
    return chunk.stream() == v1::OUTPUT_STREAM_STDERR
               ? PrintToStderr(err.Add(place.task(), chunk.data()))
               : Print(out.Add(place.task(), chunk.data()));
  };
  MUSTER_TRY(client.ReadLogs(request, print));
  return end_lines();
}

Result<> PrintGangLogs(const Context& context, Client& client, const v1::Job& gang,
                       v1::ReadLogsRequest request) {
  request.set_interleave(true);
  if (context.json) return PrintMixedJson(client, request);
  RankLines out;
  RankLines err;
  std::uint32_t latest = 0;
  MUSTER_TRY(client.ReadLogs(request, [&](const v1::LogChunk& chunk) {
    const std::uint64_t rank = chunk.next().task() - gang.first_task();
    const std::uint32_t attempt = chunk.next().attempt();
    if (request.follow() && latest > 0 && attempt > latest) {
      Remark("the gang started again; attempt {} follows", attempt);
    }
    latest = std::max(latest, attempt);
    return chunk.stream() == v1::OUTPUT_STREAM_STDERR
               ? PrintToStderr(err.Add(rank, attempt, chunk.data()))
               : Print(out.Add(rank, attempt, chunk.data()));
  }));
  MUSTER_TRY(Print(out.Finish()));
  return PrintToStderr(err.Finish());
}

Result<std::uint32_t> PrintResults(Client& client, const v1::Job& job) {
  const bool exact = job.tasks() == 1 && !StdoutIsTerminal();
  std::uint32_t missing = job.tasks();
  MUSTER_TRY(ForEachTaskPage(client, job.id(), {v1::TASK_STATE_SUCCEEDED}, [&](const auto& page) {
    std::string text;
    for (const v1::Task& task : page) {
      const std::string& result = task.outcome().result();
      text += result;
      if (!exact && !result.ends_with('\n')) text += '\n';
      --missing;
    }
    return Print(text);
  }));
  return missing;
}

Result<int> PrintTasks(const Context& context, Client& client, std::uint64_t job,
                       const TaskFilter& filter, bool csv) {
  if (csv && !context.json) {
    std::string text = CsvLine(TaskCsvHeadings());
    MUSTER_TRY(ForEachMatch(client, job, filter, [&](const TaskPage& page) {
      for (const v1::Task& task : page) text += CsvLine(TaskCsvRow(task));
      return Print(std::exchange(text, ""));
    }));
    MUSTER_TRY(Print(text));
    return kExitDone;
  }
  Listing listing(context, TaskHeadings());
  MUSTER_TRY(ForEachMatch(client, job, filter, [&](const TaskPage& page) {
    return listing.PrintPage(page, TaskJson, TaskRow);
  }));
  return listing.Finish("no task matches");
}

}  // namespace muster::cli
