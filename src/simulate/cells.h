#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// A workload's cells, spelled as flags are. Where a flag would be repeated, semicolons separate.
namespace muster::simulate {

// Short, and on one line.
Result<std::string> ParseName(std::string_view cell);
Result<std::string> ParseLowerCaseName(std::string_view cell);
// "a;b"
Result<std::vector<std::string>> ParseNames(std::string_view cell);
// "K=V;K=V"
Result<std::map<std::string, std::string>> ParsePairs(std::string_view cell);
// "K=V|V2;K=V", in lower case.
Result<std::map<std::string, std::set<std::string>>> ParseWhere(std::string_view cell);
// "NAME=N;NAME=N"
Result<std::map<std::string, std::int64_t>> ParseNamedResources(std::string_view cell);

Result<std::int64_t> ParseTaskMemory(std::string_view cell);
// In thousandths of a card.
Result<std::int64_t> ParseWorkerGpus(std::string_view cell);
Result<Duration> ParseTimeLimit(std::string_view cell);
// 0 is "now or never", which to the core is its shortest time.
Result<Duration> ParseStartWithin(std::string_view cell);
Result<std::int32_t> ParsePriority(std::string_view cell);
Result<std::uint32_t> ParseGangSize(std::string_view cell);
Result<bool> ParseSwitch(std::string_view cell);
// "node"
Result<bool> ParseSpread(std::string_view cell);

struct Numbers {
  std::uint32_t first = 0;
  std::uint32_t count = 1;
};
// "A-B", both included.
Result<Numbers> ParseArray(std::string_view cell);

// "90", "0.000001": in seconds, with nothing rounded.
std::string ExactSeconds(Duration duration);

}  // namespace muster::simulate
