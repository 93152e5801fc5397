#include <algorithm>
#include <filesystem>
#include <fstream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/formats/simulation_view.h"
#include "cli/formats/values.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "client/target.h"
#include "client/text.h"

namespace muster::cli {
namespace {

constexpr std::size_t kMaxSheetBytes = 256 * kMiB;
constexpr Duration kBeforeFirstProgress = std::chrono::milliseconds(500);
constexpr Duration kProgressRefresh = std::chrono::milliseconds(100);

struct SimulateArguments {
  std::string workers;
  std::string tasks;
  std::string queues;
  std::string out;
  core::Config config;
};

Result<std::pair<std::string, std::string>> ParseLowerCasePair(std::string_view text) {
  return ParsePair(absl::AsciiStrToLower(std::string(text)));
}

Result<> CheckFiles(const SimulateArguments& arguments) {
  if (arguments.workers.empty() || arguments.tasks.empty()) {
    return Fail(Code::kInvalid, "give both --workers and --tasks");
  }
  if (arguments.out == "-") {
    return Fail(Code::kInvalid, "--out needs a file, since stdout carries the summary");
  }
  const auto inputs = {arguments.workers, arguments.tasks, arguments.queues};
  if (std::ranges::count(inputs, "-") > 1)
    return Fail(Code::kInvalid, "only one file can be stdin");
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(input, arguments.out, absent)) {
      return Fail(Code::kInvalid, "--out would overwrite {}; name another file", InputName(input));
    }
  }
  return {};
}

template <typename Rows>
Result<Rows> LoadSheet(const std::string& path, Result<Rows> (*read)(const simulate::Sheet&)) {
  MUSTER_ASSIGN(std::string text, ReadInput(path, kMaxSheetBytes, "a simulation"));
  return read({.name = InputName(path), .text = std::move(text)});
}

Result<core::TreeConfig> ChoosePartition(const Context& context, config::QueueFile file) {
  std::string wanted = absl::AsciiStrToLower(client::PartitionOf(context.endpoint));
  if (wanted.empty()) wanted = "default";
  std::vector<std::string> names;
  for (auto& [name, tree] : file.partitions) {
    if (name == wanted) return std::move(tree);
    names.push_back(name);
  }
  return Fail(Code::kNotFound, "the queue file has no partition {}; {}", Printable(wanted),
              names.empty() ? "add it" : "give --partition one of " + absl::StrJoin(names, ", "));
}

// Writes each start to `path`, if there is one, and shows the progress of a long run.
Result<simulate::Findings> Record(const simulate::Scenario& scenario, const std::string& path) {
  simulate::Observer observer;
  std::ofstream out;
  if (!path.empty()) {
    out.open(path);
    if (!out) return FailErrno("create " + Printable(path));
    out << CsvLine(StartHeadings());
    observer.on_start = [&](const simulate::Start& start) { out << CsvLine(StartRow(start)); };
  }
  if (StderrIsTerminal()) {
    observer.on_progress = [due = MonoNow() + kBeforeFirstProgress](double done,
                                                                    Duration now) mutable {
      if (MonoNow() < due) return;
      due = MonoNow() + kProgressRefresh;
      ShowStatus(ProgressBar(done, now));
    };
  }
  Result<simulate::Findings> findings = simulate::Replay(scenario, observer);
  ShowStatus("");
  // Not kExhausted, even on a full disk: trying again later would not help.
  if (out.is_open() && !out.flush()) {
    return Fail(Code::kInternal, FailErrno("write " + Printable(path)).error().message);
  }
  return findings;
}

Result<int> PrintFindings(const Context& context, const SimulateArguments& arguments,
                          std::size_t workers, const simulate::Findings& findings) {
  const auto warn = [&](const simulate::Setbacks& setbacks, std::string_view what) {
    if (setbacks.jobs == 0) return;
    std::string text = fmt::format("warning: {} {}", Counted(setbacks.jobs, "job"), what);
    if (setbacks.jobs > setbacks.examples.size()) text += ", such as";
    for (const auto& [job, why] : setbacks.examples) {
      text += fmt::format("\n{}:{}: {}: {}", InputName(arguments.tasks), job->line, job->id, why);
    }
    RemarkText(text);
  };
  warn(findings.refused, "refused");
  warn(findings.diverted, "sent to another queue");
  warn(findings.stuck, "still waiting at the end");
  const auto to_json = [&](const auto& queue) { return SummaryJson(queue, findings.span); };
  MUSTER_TRY(Listing(context, SummaryHeadings()).PrintPage(findings.queues, to_json, SummaryRow));
  if (context.json) return kExitDone;
  const simulate::QueueSummary& all = findings.queues.front();
  Remark("{} on {} in {}: {} started ({} timed out), and {} never did ({} refused)",
         Counted(all.tasks, "task"), Counted(workers, "worker"), FormatDuration(findings.span),
         all.started, all.timed_out, all.never_started, all.refused);
  return kExitDone;
}

Result<int> Simulate(const Context& context, const SimulateArguments& arguments) {
  simulate::Scenario scenario{.config = arguments.config};
  MUSTER_ASSIGN(scenario.workers, LoadSheet(arguments.workers, simulate::ReadWorkers));
  MUSTER_ASSIGN(scenario.jobs, LoadSheet(arguments.tasks, simulate::ReadJobs));
  if (!arguments.queues.empty()) {
    MUSTER_ASSIGN(const std::string text, ReadQueueFile(arguments.queues));
    config::QueueFile file = config::ParseQueueFile(text);
    RemarkOnFile(arguments.queues, file.warnings);
    if (!file.errors.empty()) return RefuseFile(context, arguments.queues, file.errors);
    MUSTER_ASSIGN(scenario.tree, ChoosePartition(context, std::move(file)));
  }
  MUSTER_ASSIGN(const simulate::Findings findings, Record(scenario, arguments.out));
  return PrintFindings(context, arguments, scenario.workers.size(), findings);
}

}  // namespace

Command SimulateCommand() {
  Command command{
      .name = "simulate",
      .summary = "Try a workload on a pool, in virtual time; needs no server",
      .examples = R"(muster simulate --workers workers.csv --tasks tasks.csv --out starts.csv
muster jobs --export | muster simulate --workers workers.csv --tasks - --queues new.yaml)"};
  SimulateArguments& arguments = command.Runs(Simulate);
  command.Option("--workers", "FILE", "CSV: name,cpu,mem,gpu,labels",
                 Into(arguments.workers, ParseRaw));
  command.Option("--tasks", "FILE",
                 "CSV: id,submit,run,time,start_within,gang,cpu,mem,gpu,where,user,queue",
                 Into(arguments.tasks, ParseRaw));
  command.Option("--queues", "FILE", "A queue file, of which --partition picks one tree",
                 Into(arguments.queues, ParseRaw));
  command.Option("--out", "FILE", "Write a row for each start: id,member,start,worker,gpus",
                 Into(arguments.out, ParseRaw));
  command.Option("--label-default", "K=V", "As the server's flag; repeatable",
                 IntoMap(arguments.config.label_defaults, ParseLowerCasePair));
  command.Option("--reservation-delay", "D", "As the server's flag (2s)",
                 Into(arguments.config.reservation_delay, ParseDuration));
  command.checks.emplace_back([&] { return CheckFiles(arguments); });
  return command;
}

}  // namespace muster::cli
