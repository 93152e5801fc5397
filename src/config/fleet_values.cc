#include "config/fleet_values.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <google/protobuf/stubs/common.h>

#include "base/limits.h"
#include "base/units.h"

namespace muster::config {

bool CheckString(const Value& place, std::string_view text, const Report& report) {
  if (text.contains('\0')) {
    report.Error(place.line, "{} has a zero byte; remove it", Quoted(text));
    return false;
  }
  if (google::protobuf::internal::IsStructurallyValidUTF8(std::string(text))) return true;
  report.Error(place.line, "{} is not UTF-8; save the file as that", Quoted(text));
  return false;
}

bool CheckLabel(const Value& place, std::string_view text, const Report& report) {
  if (text.size() > kMaxNameBytes) {
    report.Error(place.line, "{} has {} bytes; shorten it to {}", Quoted(text), text.size(),
                 kMaxNameBytes);
    return false;
  }
  if (std::ranges::none_of(text, absl::ascii_iscntrl)) return CheckString(place, text, report);
  report.Error(place.line, "{} has a control character; remove it", Quoted(text));
  return false;
}

bool IsDnsLabel(std::string_view text, std::size_t max_bytes) {
  const auto is_allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-';
  };
  return !text.empty() && text.size() <= max_bytes && std::ranges::all_of(text, is_allowed) &&
         !text.starts_with('-') && !text.ends_with('-');
}

std::string ReadString(const Value& value, const Report& report) {
  const std::string text = ReadText(value, report).value_or("");
  return CheckString(value, text, report) ? text : "";
}

std::string ReadLabel(const Value& value, const Report& report) {
  const std::string text = ReadText(value, report).value_or("");
  return CheckLabel(value, text, report) ? text : "";
}

std::vector<Value> ReadNamedEntries(const Value& value, const Report& report) {
  std::vector<Value> entries = ReadEntries(value, report);
  if (entries.size() > kMaxEntries) {
    report.Error(entries[kMaxEntries].line, "{} has more than {} entries; remove some", value.key,
                 kMaxEntries);
    return {};
  }
  std::erase_if(entries, [&](const Value& entry) {
    if (entry.key.empty()) report.Error(entry.line, "this name is empty; give one");
    return entry.key.empty() || !CheckLabel(entry, entry.key, report);
  });
  return entries;
}

std::map<std::string, std::string> ReadLabels(const Value& value, const Report& report) {
  std::map<std::string, std::string> labels;
  for (const Value& entry : ReadNamedEntries(value, report)) {
    labels.emplace(entry.key, ReadLabel(entry, report));
  }
  return labels;
}

std::optional<std::int64_t> ReadBetween(const Value& value, std::int64_t least, std::int64_t most,
                                        const Report& report, std::string_view suffix) {
  const std::optional<std::string> text = ReadText(value, report);
  if (!text) return std::nullopt;
  std::int64_t number = 0;
  const char* const end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, number);
  if (error == std::errc() && std::string_view(stop, end) == suffix && number >= least &&
      number <= most) {
    return number;
  }
  report.Error(value.line, "{0} cannot be {1}; write a whole number from {2}{4} to {3}{4}",
               Printable(value.key), Quoted(*text), least, most, suffix);
  return std::nullopt;
}

std::optional<Duration> ReadPositiveDuration(const Value& value, const Report& report) {
  const std::optional<Duration> duration = ReadWith(ParseDuration, value, report);
  if (duration != Duration(0)) return duration;
  report.Error(value.line, "{} is no time at all; give a longer one, or leave it out", value.key);
  return std::nullopt;
}

void Require(const Fields& fields, std::string_view key, std::string_view example,
             const Report& report) {
  if (fields[key] || !fields.intact()) return;
  report.Error(fields[key].line, "{0} is missing; add for example \"{0}: {1}\"", key, example);
}

}  // namespace muster::config
