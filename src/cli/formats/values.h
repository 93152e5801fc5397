#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

// The values of flags and arguments, beyond the quantities and durations of base/units.h.
namespace muster::cli {

// Anything, as for a path.
Result<std::string> ParseRaw(std::string_view text);
// Refuses an empty one, as from a variable that is not set, which would mean "here".
Result<std::string> ParsePath(std::string_view text);
// UTF-8 and not empty.
Result<std::string> ParseName(std::string_view text);
// A name for the server to keep: also short, and with no control characters.
Result<std::string> ParseLabel(std::string_view text);
// A label that cannot be taken for an id, or for JOB:TASK.
Result<std::string> ParseJobName(std::string_view text);
// A duration, rounded up so that a short limit does not become none.
Result<std::int64_t> ParseMillis(std::string_view text);
// Refuses 0, which the API takes for no limit.
Result<std::int64_t> ParsePositiveMillis(std::string_view text);
// Refuses 0, which the API takes for one CPU.
Result<std::int64_t> ParseTaskCpu(std::string_view text);
// Refuses what is too little for any process, and so must lack its unit.
Result<std::int64_t> ParseTaskMemory(std::string_view text);
Result<std::int64_t> ParseOutputCap(std::string_view text);
Result<std::int64_t> ParseInteger(std::string_view text, std::int64_t min, std::int64_t max);

template <typename T, std::int64_t kMin, std::int64_t kMax>
Result<T> ParseBetween(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t number, ParseInteger(text, kMin, kMax));
  return static_cast<T>(number);
}

// "K=V", where both are labels but V may be empty.
Result<std::pair<std::string, std::string>> ParsePair(std::string_view text);
// "K=V" or "K=V|V2". The key is in lower case, so that a later one replaces an earlier.
Result<std::pair<std::string, std::string>> ParseWhere(std::string_view text);
// "NAME=N"
Result<std::pair<std::string, std::int64_t>> ParseResource(std::string_view text);

// Labels that do not begin with "__". A deployment's has no colon either.
Result<std::string> ParseVersion(std::string_view text);
Result<std::string> ParseDeployment(std::string_view text);

struct Target {
  std::string deployment;
  std::string version;  // Empty if none is given.
};
// "NAME" or "NAME:VERSION". A later colon belongs to the version.
Result<Target> ParseTarget(std::string_view text);
// Any bytes, but some.
Result<std::string> ParseRoute(std::string_view text);

// "30" or "30%", from 0 to 100. It is rounded once, to the float that decides each key's side.
Result<float> ParsePercent(std::string_view text);
// "5,25,100": percentages above 0, each above the last.
Result<std::vector<float>> ParseSteps(std::string_view text);

struct TaskRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};
// "A-B", both included.
Result<TaskRange> ParseRange(std::string_view text);

struct Selector {
  std::string job;
  std::optional<std::uint64_t> task;
};
// "JOB" or "JOB:TASK". A colon that is not followed by a number belongs to the job's name.
Result<Selector> ParseSelector(std::string_view text);

// The choice that `typed` was probably meant to be.
std::optional<std::string> Suggest(std::string_view typed, std::span<const std::string> choices);

}  // namespace muster::cli
