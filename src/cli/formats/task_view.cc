#include "cli/formats/task_view.h"

#include <absl/strings/str_join.h>

#include "base/limits.h"
#include "base/units.h"
#include "cli/formats/fields.h"
#include "client/outcome.h"

namespace muster::cli {
namespace {

constexpr std::size_t kLineWidth = 48;

std::optional<int> ExitCode(const v1::Outcome& outcome) {
  return outcome.has_exit_code() ? std::optional(outcome.exit_code()) : std::nullopt;
}

std::optional<double> SecondsRun(const v1::Outcome& outcome) {
  return UnlessZero(InSeconds(Duration(outcome.run_us())));
}

// Always in one unit, so that a column can be compared at a glance.
std::string PeakMemory(const v1::Outcome& outcome) {
  if (outcome.peak_memory_bytes() == 0) return "";
  return fmt::format("{:.1f}Mi", static_cast<double>(outcome.peak_memory_bytes()) / kMiB);
}

Json AttemptJson(const v1::Attempt& attempt) {
  Json json = Json::Object({{"attempt", attempt.number()},
                            {"run", attempt.run()},
                            {"worker", attempt.worker()},
                            {"version", attempt.version()},
                            {"state", NameOf(attempt.state())}});
  AddOutcome(json, attempt.outcome());
  return json.Add("finished", Timestamp(attempt.finished_unix_ms()));
}

// "drained; exit 1 on v2": how each attempt ended, less the one whose end is the task's.
std::string EarlierAttempts(const v1::Task& task) {
  std::vector<std::string> causes;
  for (const v1::Attempt& attempt : task.history()) {
    const bool is_current = attempt.number() == task.attempts() &&
                            attempt.state() == task.state() &&
                            attempt.outcome().reason() == task.outcome().reason();
    if (is_current) continue;
    causes.push_back(CauseOf(attempt.state(), attempt.outcome()));
    if (!attempt.version().empty()) causes.back() += " on " + attempt.version();
  }
  return absl::StrJoin(causes, "; ");
}

// What the columns leave unsaid.
std::string Note(const v1::Task& task) {
  const v1::Outcome& outcome = task.outcome();
  if (outcome.reason() == v1::REASON_SIGNAL) return DescribeEnd(task.state(), outcome);
  return outcome.message().empty() ? outcome.result() : outcome.message();
}

// A command's line, a handler's payload, or what an action is for.
std::string Subject(const v1::Task& task) {
  if (!task.has_action()) return task.input();
  const v1::Action& action = task.action();
  if (action.target().empty()) return action.digest();
  return action.mnemonic().empty() ? action.target() : action.target() + " " + action.mnemonic();
}

Json ActionJson(const v1::Task& task) {
  if (!task.has_action()) return {};
  return Json::Object({{"target", task.action().target()},
                       {"mnemonic", task.action().mnemonic()},
                       {"digest", task.action().digest()}});
}

}  // namespace

Json TaskJson(const v1::Task& task) {
  Json json = Json::Object({{"task", task.task()}, {"state", NameOf(task.state())}});
  AddOutcome(json, task.outcome());
  json.Add("attempts", task.attempts())
      .Add("worker", task.worker())
      .Add("version", task.version())
      .Add("queue", task.queue())
      .Add("rank", task.has_rank() ? Json(task.rank()) : Json())
      .Add("action", ActionJson(task));
  AddLine(json, task);
  return json.AddBytes("result", task.outcome().result())
      .Add("history", Json::Array(task.history(), AttemptJson));
}

void AddLine(Json& object, const v1::Task& task) {
  if (task.has_input()) {
    object.AddBytes("line", task.input());
  } else {
    object.Add("line", Json());
  }
}

void AddOutcome(Json& object, const v1::Outcome& outcome) {
  object.Add("reason", NameOf(outcome.reason()))
      .Add("exit_code", ExitCode(outcome))
      .Add("signal", UnlessZero(outcome.signal()))
      .Add("message", outcome.message())
      .Add("seconds", SecondsRun(outcome))
      .Add("peak_memory_bytes", UnlessZero(outcome.peak_memory_bytes()));
}

Row TaskHeadings() {
  return {"TASK",    "STATE", "REASON", "EXIT",    "ATTEMPTS", "WORKER",
          "VERSION", "TIME",  "MEMORY", "EARLIER", "LINE",     "NOTE"};
}

Row TaskRow(const v1::Task& task) {
  const v1::Outcome& outcome = task.outcome();
  return {std::to_string(task.task()),
          NameOf(task.state()),
          NameOf(outcome.reason()),
          Cell(ExitCode(outcome)),
          std::to_string(task.attempts()),
          task.worker(),
          task.version(),
          outcome.run_us() > 0 ? FormatDuration(Duration(outcome.run_us())) : "",
          PeakMemory(outcome),
          EarlierAttempts(task),
          Abridge(Subject(task), kLineWidth),
          Note(task)};
}

Row TaskCsvHeadings() {
  return {"task",    "state",   "reason", "exit_code", "attempts", "worker",
          "version", "queue",   "line",   "signal",    "seconds",  "peak_memory_bytes",
          "earlier", "message", "result"};
}

Row TaskCsvRow(const v1::Task& task) {
  const v1::Outcome& outcome = task.outcome();
  return {std::to_string(task.task()),
          NameOf(task.state()),
          NameOf(outcome.reason()),
          Cell(ExitCode(outcome)),
          std::to_string(task.attempts()),
          task.worker(),
          task.version(),
          task.queue(),
          Subject(task),
          Cell(UnlessZero(outcome.signal())),
          Cell(SecondsRun(outcome)),
          Cell(UnlessZero(outcome.peak_memory_bytes())),
          EarlierAttempts(task),
          outcome.message(),
          outcome.result()};
}

}  // namespace muster::cli
