#include "cli/formats/failures.h"

#include <algorithm>
#include <span>
#include <tuple>

#include <absl/strings/str_split.h>

#include "base/words.h"
#include "cli/formats/task_view.h"
#include "client/outcome.h"

namespace muster::cli {
namespace {

constexpr std::size_t kTailLines = 5;
constexpr std::size_t kMaxWidth = 200;

// In a gang one failure brings on the others, so the earliest is the one to read.
auto BlameOrder(const v1::Task& member) {
  const auto& history = member.history();
  return std::tuple(member.outcome().reason() == v1::REASON_GANG,
                    history.empty() ? 0 : history.rbegin()->finished_unix_ms(), member.rank());
}

bool ComesBefore(const FailureGroup& one, const FailureGroup& other) {
  if (one.sample.has_rank()) return BlameOrder(one.sample) < BlameOrder(other.sample);
  return one.count > other.count;
}

}  // namespace

void Failures::Add(const v1::Task& task) {
  const std::string cause = CauseOf(task.state(), task.outcome());
  FailureGroup& group = groups_[cause];
  const bool failed_sooner = task.has_rank() && BlameOrder(task) < BlameOrder(group.sample);
  if (group.count++ > 0 && !failed_sooner) return;
  group.cause = cause;
  group.sample = task;
}

std::vector<FailureGroup> Failures::Groups() const {
  std::vector<FailureGroup> groups;
  groups.reserve(groups_.size());
  for (const auto& [cause, group] : groups_) groups.push_back(group);
  std::ranges::stable_sort(groups, ComesBefore);
  return groups;
}

std::string GroupText(const FailureGroup& group) {
  const v1::Task& sample = group.sample;
  std::string text = fmt::format("{}: {}\n    {}task {}", Counted(group.count, "task"), group.cause,
                                 group.count > 1 ? "such as " : "", sample.task());
  if (sample.has_rank()) text += fmt::format(" (rank {})", sample.rank());
  if (sample.has_input()) text += fmt::format(", given '{}'", Abridge(sample.input(), kMaxWidth));
  text += '\n';
  if (const std::string& message = sample.outcome().message(); !message.empty()) {
    text += fmt::format("    {}\n", Abridge(message, kMaxWidth));
  }
  const std::vector<std::string> lines =
      absl::StrSplit(group.stderr_tail, absl::ByAnyChar("\r\n"), absl::SkipEmpty());
  for (const std::string& line : std::span(lines).last(std::min(lines.size(), kTailLines))) {
    text += fmt::format("    | {}\n", Abridge(line, kMaxWidth));
  }
  return text;
}

Json GroupJson(const FailureGroup& group) {
  Json json = Json::Object({{"cause", group.cause}, {"count", group.count}});
  json.Add("task", group.sample.task());
  AddLine(json, group.sample);
  AddOutcome(json, group.sample.outcome());
  return json.Add("stderr_tail", group.stderr_tail);
}

Row GroupCsvHeadings() { return {"cause", "count", "task", "line", "message", "stderr_tail"}; }

Row GroupCsvRow(const FailureGroup& group) {
  const v1::Task& sample = group.sample;
  return {group.cause,    std::to_string(group.count), std::to_string(sample.task()),
          sample.input(), sample.outcome().message(),  group.stderr_tail};
}

}  // namespace muster::cli
