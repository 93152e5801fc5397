#include "config/job_file.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "base/limits.h"
#include "config/document.h"
#include "config/strict.h"

namespace muster::config {
namespace {

// "K=V", or "K=V|V2" for a list of values.
std::string ReadPair(const Value& entry, const Report& report) {
  return fmt::format("{}={}", entry.key,
                     entry.node->kind == Element::Kind::kList
                         ? absl::StrJoin(ReadWords(entry, report), "|")
                         : ReadText(entry, report).value_or(""));
}

void ReadSettings(const JobKey& key, const Value& value, const Report& report,
                  JobFile::Section& section) {
  const auto add = [&](const Value& place, std::string text, bool is_on = true) {
    section.settings.push_back(
        {.key = key.name, .text = std::move(text), .is_on = is_on, .line = place.line});
  };
  if (key.is_switch) {
    add(value, "", ReadFlag(value, report).value_or(false));
  } else if (key.is_repeatable && value.node->kind == Element::Kind::kList) {
    for (const Value& item : ReadList(value, report))
      add(item, ReadText(item, report).value_or(""));
  } else if (key.is_repeatable && value.node->kind == Element::Kind::kMap) {
    for (const Value& entry : ReadEntries(value, report)) add(entry, ReadPair(entry, report));
  } else {
    add(value, ReadText(value, report).value_or(""));
  }
}

Fields FieldsOf(const Value& value, const std::vector<JobKey>& keys, std::string_view own_key,
                const Report& report) {
  std::vector<std::string_view> names = {"command", own_key};
  for (const JobKey& key : keys) names.push_back(key.name);
  return {value, names, report};
}

JobFile::Section ReadSection(const Fields& fields, int line, const std::vector<JobKey>& keys,
                             const Report& report) {
  JobFile::Section section{.command = ReadCommand(fields["command"], report), .line = line};
  for (const JobKey& key : keys) {
    if (const Value value = fields[key.name]) ReadSettings(key, value, report, section);
  }
  return section;
}

std::uint32_t ReadMemberCount(const Value& value, const Report& report) {
  const std::int64_t count = ReadCount(value, report).value_or(1);
  if (count >= 1 && count <= kMaxGangMembers) return static_cast<std::uint32_t>(count);
  report.Error(value.line, "count is {}; write a number from 1 to {}", count, kMaxGangMembers);
  return 1;
}

std::vector<JobFile::Members> ReadMembers(const Value& value, std::vector<JobKey> keys,
                                          const Report& report) {
  std::erase_if(keys, [](const JobKey& key) { return !key.is_for_members; });
  const std::vector<Value> items = ReadList(value, report);
  if (items.size() > kMaxEntries) {
    report.Error(items[kMaxEntries].line,
                 "there are more than {} kinds of member; give those that are alike a count",
                 kMaxEntries);
    return {};
  }
  std::vector<JobFile::Members> members;
  for (const Value& item : items) {
    const Fields fields = FieldsOf(item, keys, "count", report);
    members.push_back(
        {ReadSection(fields, item.line, keys, report), ReadMemberCount(fields["count"], report)});
  }
  return members;
}

JobFile ReadJob(std::string_view text, const std::vector<JobKey>& keys, const Report& report) {
  const std::optional<Document> document = LoadDocument(text, {}, report);
  if (!document) return {};
  if (!document->root) {
    report.Error(1, "the file is empty; write at least \"command: [PROGRAM, ARGUMENT]\"");
    return {};
  }
  const Fields fields = FieldsOf(document->root, keys, "members", report);
  return {.job = ReadSection(fields, document->root.line, keys, report),
          .members = ReadMembers(fields["members"], keys, report)};
}

}  // namespace

JobFile ParseJobFile(std::string_view text, const std::vector<JobKey>& keys) {
  Findings errors;
  Findings warnings;
  JobFile file = ReadJob(text, keys, Report(errors, warnings));
  file.errors = std::move(errors).InOrderOfLine();
  file.warnings = std::move(warnings).InOrderOfLine();
  return file;
}

}  // namespace muster::config
