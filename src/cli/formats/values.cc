#include "cli/formats/values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <vector>

#include <absl/strings/ascii.h>

#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"

namespace muster::cli {
namespace {

// Insertions, deletions, substitutions and swaps of neighbours.
std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                              edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits.back().back();
}

bool IsAllDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

}  // namespace

Result<std::string> ParseRaw(std::string_view text) { return std::string(text); }

Result<std::string> ParsePath(std::string_view text) {
  if (text.empty()) return Fail(Code::kInvalid, "the path is empty; write . for this directory");
  if (text.contains('\0')) return Fail(Code::kInvalid, "the path has a NUL byte");
  return std::string(text);
}

Result<std::string> ParseName(std::string_view text) {
  if (text.empty()) return Fail(Code::kInvalid, "it is empty");
  if (!IsUtf8(text)) return Fail(Code::kInvalid, "'{}' is not UTF-8", Printable(text));
  return std::string(text);
}

Result<std::string> ParseLabel(std::string_view text) {
  if (text.size() > kMaxNameBytes) {
    return Fail(Code::kInvalid, "it has {} bytes; shorten it to {}", text.size(), kMaxNameBytes);
  }
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return Fail(Code::kInvalid, "'{}' has a control character; remove it", Printable(text));
  }
  return ParseName(text);
}

Result<std::string> ParseJobName(std::string_view text) {
  MUSTER_ASSIGN(std::string name, ParseLabel(text));
  if (IsAllDigits(name))
    return Fail(Code::kInvalid, "'{}' would be read as an id; add a letter", name);
  if (name.contains(':')) {
    return Fail(Code::kInvalid, "'{}' would be read as JOB:TASK; leave out the colon", name);
  }
  return name;
}

Result<std::int64_t> ParseMillis(std::string_view text) {
  MUSTER_ASSIGN(const Duration duration, ParseDuration(text));
  return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

Result<std::int64_t> ParsePositiveMillis(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t millis, ParseMillis(text));
  if (millis > 0) return millis;
  return Fail(Code::kInvalid, "'{}' is no time at all; give a longer one, or leave the flag out",
              text);
}

Result<std::int64_t> ParseTaskCpu(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t millis, ParseCpuMillis(text));
  if (millis == 0) return Fail(Code::kInvalid, "a task needs some CPU; the least is 0.001");
  return millis;
}

Result<std::int64_t> ParseTaskMemory(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t bytes, ParseBytes(text));
  if (bytes == 0 || bytes >= std::int64_t{kMiB}) return bytes;
  return Fail(Code::kInvalid, "'{}' is only {} bytes, and the least is 1Mi; did you mean {}Mi?",
              text, bytes, IsAllDigits(text) ? bytes : 512);
}

Result<std::int64_t> ParseOutputCap(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t bytes, ParseBytes(text));
  if (bytes >= std::int64_t{kKiB} && bytes <= kMaxOutputBytes) return bytes;
  return Fail(Code::kInvalid, "'{}' is not from 1Ki to {}", text, FormatBytes(kMaxOutputBytes));
}

Result<std::int64_t> ParseInteger(std::string_view text, std::int64_t min, std::int64_t max) {
  const auto number = ToNumber<std::int64_t>(text);
  if (number && *number >= min && *number <= max) return *number;
  return Fail(Code::kInvalid, "'{}' is not a whole number from {} to {}", text, min, max);
}

Result<std::pair<std::string, std::string>> ParsePair(std::string_view text) {
  MUSTER_TRY(ParseName(text));
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    return Fail(Code::kInvalid, "'{}' is not NAME=VALUE", text);
  }
  MUSTER_ASSIGN(std::string name, ParseLabel(text.substr(0, equals)));
  const std::string_view value = text.substr(equals + 1);
  if (!value.empty()) {
    MUSTER_TRY(ParseLabel(value));
  }
  return std::pair(std::move(name), std::string(value));
}

Result<std::pair<std::string, std::string>> ParseWhere(std::string_view text) {
  MUSTER_ASSIGN(auto pair, ParsePair(text));
  auto& [key, values] = pair;
  absl::StripTrailingAsciiWhitespace(&key);
  if (key.empty() || std::string_view("!<>~").contains(key.back()) || values.starts_with('=')) {
    return Fail(Code::kInvalid, "'{}' is not K=V or K=V|V2; list the values that will do", text);
  }
  absl::AsciiStrToLower(&key);
  return pair;
}

Result<std::pair<std::string, std::int64_t>> ParseResource(std::string_view text) {
  MUSTER_ASSIGN(const auto pair, ParsePair(text));
  if (pair.first == "cpu" || pair.first == "mem" || pair.first == "memory") {
    return Fail(Code::kInvalid, "{} is not a named resource; use --cpu or --mem", pair.first);
  }
  MUSTER_ASSIGN(const std::int64_t amount, ParseCount(pair.second));
  return std::pair(pair.first, amount);
}

Result<std::string> ParseVersion(std::string_view text) {
  if (!text.starts_with("__")) return ParseLabel(text);
  return Fail(Code::kInvalid, "'{}' begins with __, which is reserved", text);
}

Result<std::string> ParseDeployment(std::string_view text) {
  if (!text.contains(':')) return ParseVersion(text);
  return Fail(Code::kInvalid, "'{}' has a colon; give the deployment's name alone", text);
}

Result<Target> ParseTarget(std::string_view text) {
  const std::size_t colon = text.find(':');
  const bool has_version = colon != std::string_view::npos;
  if (has_version && (colon == 0 || colon + 1 == text.size())) {
    return Fail(Code::kInvalid, "'{}' is not NAME or NAME:VERSION", text);
  }
  Target target;
  MUSTER_ASSIGN(target.deployment, ParseDeployment(text.substr(0, colon)));
  if (!has_version) return target;
  MUSTER_ASSIGN(target.version, ParseVersion(text.substr(colon + 1)));
  return target;
}

Result<std::string> ParseRoute(std::string_view text) {
  if (text.empty()) return Fail(Code::kInvalid, "it is empty; give a key, or leave the flag out");
  if (text.size() <= kMaxRouteBytes) return std::string(text);
  return Fail(Code::kInvalid, "it has {} bytes; shorten it to {}", text.size(), kMaxRouteBytes);
}

Result<float> ParsePercent(std::string_view text) {
  const auto percent = ToNumber<float>(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (percent && !std::signbit(*percent) && *percent <= 100) return *percent;
  return Fail(Code::kInvalid, "'{}' is not a percentage from 0 to 100", text);
}

Result<std::vector<float>> ParseSteps(std::string_view text) {
  std::vector<float> steps;
  for (const auto part : std::views::split(text, ',')) {
    MUSTER_ASSIGN(const float step, ParsePercent(std::string_view(part)));
    if (step <= (steps.empty() ? 0 : steps.back())) {
      return Fail(Code::kInvalid, "'{}' does not rise from above 0, as 5,25,100 does", text);
    }
    steps.push_back(step);
  }
  if (!steps.empty() && steps.size() <= kMaxRolloutSteps) return steps;
  return Fail(Code::kInvalid, "there are {} steps; give from 1 to {}", steps.size(),
              kMaxRolloutSteps);
}

Result<TaskRange> ParseRange(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = ToNumber<std::uint32_t>(text.substr(0, dash));
  const auto last = ToNumber<std::uint32_t>(text.substr(dash + 1));
  if (dash == std::string_view::npos || !first || !last) {
    return Fail(Code::kInvalid, "'{}' is not a range such as 1-100, of numbers from 0 to {}", text,
                std::numeric_limits<std::uint32_t>::max());
  }
  if (*last < *first) return Fail(Code::kInvalid, "'{}' ends before it begins", text);
  if (*last - *first >= kMaxTasksPerJob) {
    return Fail(Code::kInvalid, "'{}' is over the limit of {} tasks a job", text, kMaxTasksPerJob);
  }
  return TaskRange{.first = *first, .count = *last - *first + 1};
}

Result<Selector> ParseSelector(std::string_view text) {
  Selector selector;
  if (const std::size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    selector.task = ToNumber<std::uint64_t>(text.substr(colon + 1));
    if (selector.task) text = text.substr(0, colon);
  }
  MUSTER_ASSIGN(selector.job, ParseName(text));
  return selector;
}

std::optional<std::string> Suggest(std::string_view typed, std::span<const std::string> choices) {
  constexpr std::size_t kMaxEdits = 2;
  constexpr std::size_t kShortestStem = 3;
  std::optional<std::string> best;
  std::size_t fewest = std::min(kMaxEdits, typed.size() / kShortestStem) + 1;
  for (const std::string& choice : choices) {
    std::size_t edits = EditDistance(typed, choice);
    if (std::min(typed.size(), choice.size()) >= kShortestStem &&
        (choice.starts_with(typed) || typed.starts_with(choice))) {
      edits = std::min<std::size_t>(edits, 1);
    }
    if (edits < fewest) {
      fewest = edits;
      best = choice;
    }
  }
  return best;
}

}  // namespace muster::cli
