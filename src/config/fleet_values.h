#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/strict.h"

// The values of a fleet file. As in strict.h, one that is in error reads as absent.
namespace muster::config {

// That it is UTF-8 and has no NUL, so that it can be stored, and given to a program.
bool CheckString(const Value& place, std::string_view text, const Report& report);
// Also that it is short, and has no control characters.
bool CheckLabel(const Value& place, std::string_view text, const Report& report);
// Lower-case letters, digits and inner hyphens.
bool IsDnsLabel(std::string_view text, std::size_t max_bytes);

// These two are empty if it is absent.
std::string ReadString(const Value& value, const Report& report);
std::string ReadLabel(const Value& value, const Report& report);

// No more than kMaxEntries, each with a label for its key.
std::vector<Value> ReadNamedEntries(const Value& value, const Report& report);
std::map<std::string, std::string> ReadLabels(const Value& value, const Report& report);

// By a parser of base/units.h.
template <typename T>
std::optional<T> ReadWith(Result<T> (*parse)(std::string_view), const Value& value,
                          const Report& report) {
  const std::optional<std::string> text = ReadText(value, report);
  if (!text || !CheckLabel(value, *text, report)) return std::nullopt;
  const Result<T> parsed = parse(*text);
  if (parsed) return *parsed;
  report.Error(value.line, "{}: {}", Printable(value.key), parsed.error().message);
  return std::nullopt;
}

// Decimal digits, and then `suffix`.
std::optional<std::int64_t> ReadBetween(const Value& value, std::int64_t least, std::int64_t most,
                                        const Report& report, std::string_view suffix = "");
std::optional<Duration> ReadPositiveDuration(const Value& value, const Report& report);

// Reports it if the key was left out. `example` is a value for it.
void Require(const Fields& fields, std::string_view key, std::string_view example,
             const Report& report);

}  // namespace muster::config
