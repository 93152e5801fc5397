#include "simulate/cells.h"

#include <algorithm>
#include <limits>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/limits.h"
#include "base/resources.h"
#include "base/units.h"

namespace muster::simulate {
namespace {

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts =
      absl::StrSplit(std::string(text), separator, absl::SkipWhitespace());
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

template <typename T>
Result<T> ParseBetween(std::string_view cell, T least, T most) {
  T number = 0;
  // Data frames write a column of whole numbers with gaps as "2.0".
  if (absl::SimpleAtoi(absl::StripSuffix(std::string(cell), ".0"), &number) && number >= least &&
      number <= most) {
    return number;
  }
  return Fail(Code::kInvalid, "'{}' is not a whole number from {} to {}", cell, least, most);
}

}  // namespace

Result<std::string> ParseName(std::string_view cell) {
  if (cell.size() > kMaxNameBytes) {
    return Fail(Code::kInvalid, "it has {} bytes; shorten it to {}", cell.size(), kMaxNameBytes);
  }
  if (std::ranges::any_of(cell, absl::ascii_iscntrl)) {
    return Fail(Code::kInvalid, "it has a control character, such as a line break; remove it");
  }
  return std::string(cell);
}

Result<std::string> ParseLowerCaseName(std::string_view cell) {
  return ParseName(absl::AsciiStrToLower(std::string(cell)));
}

Result<std::vector<std::string>> ParseNames(std::string_view cell) {
  std::vector<std::string> names = Split(cell, ';');
  if (names.size() > kMaxEntries) {
    return Fail(Code::kInvalid, "it has {} entries, and the limit is {}", names.size(),
                kMaxEntries);
  }
  return names;
}

Result<std::map<std::string, std::string>> ParsePairs(std::string_view cell) {
  MUSTER_ASSIGN(const std::vector<std::string> entries, ParseNames(cell));
  std::map<std::string, std::string> pairs;
  for (const std::string& entry : entries) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(entry, absl::MaxSplits('=', 1));
    const bool lacks_separator = sides.second.contains('=') && sides.second.contains(',');
    if (!entry.contains('=') || sides.first.empty() || lacks_separator) {
      return Fail(Code::kInvalid, "'{}' is not NAME=VALUE; separate several with semicolons",
                  entry);
    }
    MUSTER_ASSIGN(const std::string name,
                  ParseName(std::string(absl::StripAsciiWhitespace(sides.first))));
    if (!pairs.emplace(name, absl::StripAsciiWhitespace(sides.second)).second) {
      return Fail(Code::kInvalid, "{} is there twice; give it once", name);
    }
  }
  return pairs;
}

Result<std::map<std::string, std::set<std::string>>> ParseWhere(std::string_view cell) {
  MUSTER_ASSIGN(const auto pairs, ParsePairs(absl::AsciiStrToLower(std::string(cell))));
  std::map<std::string, std::set<std::string>> where;
  for (const auto& [label, choices] : pairs) {
    if (std::string_view("!<>~").contains(label.back()) || choices.starts_with('=')) {
      return Fail(Code::kInvalid, "'{}={}' is not K=V or K=V|V2; list the values that will do",
                  label, choices);
    }
    const std::vector<std::string> values = Split(choices, '|');
    where[label] = values.empty() ? std::set{choices} : std::set(values.begin(), values.end());
  }
  return where;
}

Result<std::map<std::string, std::int64_t>> ParseNamedResources(std::string_view cell) {
  MUSTER_ASSIGN(const auto pairs, ParsePairs(cell));
  std::map<std::string, std::int64_t> amounts;
  for (const auto& [name, amount] : pairs) {
    if (name == "cpu" || name == "mem" || name == "memory" || name == "gpu") {
      return Fail(Code::kInvalid, "{} is not a named resource; use the column cpu, mem or gpu",
                  name);
    }
    MUSTER_ASSIGN(amounts[name], ParseCount(amount));
  }
  return amounts;
}

Result<std::int64_t> ParseTaskMemory(std::string_view cell) {
  MUSTER_ASSIGN(const std::int64_t bytes, ParseBytes(cell));
  if (bytes == 0 || bytes >= std::int64_t{kMiB}) return bytes;
  return Fail(Code::kInvalid,
              "'{}' is only {} bytes, and the least is 1Mi; add a unit, as in 512Mi", cell, bytes);
}

Result<std::int64_t> ParseWorkerGpus(std::string_view cell) {
  const Result<std::int64_t> cards = ParseCount(cell);
  if (cards && *cards <= kMaxGpus) return *cards * kWholeGpu;
  return Fail(Code::kInvalid, "'{}' is not a whole number from 0 to {}", cell, kMaxGpus);
}

Result<Duration> ParseTimeLimit(std::string_view cell) {
  MUSTER_ASSIGN(const Duration limit, ParseDuration(cell));
  if (limit > Duration(0)) return limit;
  return Fail(Code::kInvalid, "'{}' is no time at all; leave the cell empty for no limit", cell);
}

Result<Duration> ParseStartWithin(std::string_view cell) {
  MUSTER_ASSIGN(const Duration patience, ParseDuration(cell));
  return std::max(patience, Duration(1));
}

Result<std::int32_t> ParsePriority(std::string_view cell) {
  using Limits = std::numeric_limits<std::int32_t>;
  return ParseBetween(cell, Limits::min(), Limits::max());
}

Result<std::uint32_t> ParseGangSize(std::string_view cell) {
  return ParseBetween(cell, 1U, kMaxGangMembers);
}

Result<bool> ParseSwitch(std::string_view cell) {
  if (bool on = false; absl::SimpleAtob(std::string(cell), &on)) return on;
  return Fail(Code::kInvalid, "'{}' is not true or false", cell);
}

Result<bool> ParseSpread(std::string_view cell) {
  if (absl::AsciiStrToLower(std::string(cell)) == "node") return true;
  return Fail(Code::kInvalid, "'{}' is not node, which is all that a gang can be spread by", cell);
}

Result<Numbers> ParseArray(std::string_view cell) {
  const std::vector<std::string> ends = absl::StrSplit(std::string(cell), '-');
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  if (ends.size() == 2 && absl::SimpleAtoi(ends[0], &first) && absl::SimpleAtoi(ends[1], &last) &&
      first <= last && last - first < kMaxTasksPerJob) {
    return Numbers{.first = first, .count = last - first + 1};
  }
  return Fail(Code::kInvalid, "'{}' is not a range such as 1-100, of at most {} tasks", cell,
              kMaxTasksPerJob);
}

std::string ExactSeconds(Duration duration) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(duration);
  if (whole == duration) return std::to_string(whole.count());
  std::string text = fmt::format("{}.{:06}", whole.count(), (duration - whole).count());
  text.erase(text.find_last_not_of('0') + 1);
  return text;
}

}  // namespace muster::simulate
