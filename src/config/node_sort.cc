#include "config/node_sort.h"

#include <algorithm>
#include <cmath>

#include "config/bounds.h"
#include "config/quantities.h"
#include "config/strict.h"

namespace muster::config {
namespace {

// A weight that is not 0 stays so.
std::int64_t ToThousandths(double weight) {
  if (weight == 0) return 0;
  return std::llround(std::clamp(weight * 1000, 1.0, double{core::kMaxWeightMillis}));
}

core::Quota ReadWeights(const Value& value, const Report& report) {
  const std::vector<Value> entries = ReadEntries(value, report);
  if (entries.size() > kMaxResourceTypes) {
    report.Error(value.line, "{} has {} types; keep at most {}", value.key, entries.size(),
                 kMaxResourceTypes);
    return {};
  }
  core::Quota weights;
  for (const Value& entry : entries) {
    const std::optional<double> weight = ReadNumber(entry, report);
    if (!weight) continue;
    if (IsDropped(entry.key)) {
      report.Warn(entry.line, "the type {} is ignored; write vcore or memory", entry.key);
    } else {
      weights[std::string(CoreType(entry.key))] = ToThousandths(*weight);
    }
  }
  return weights;
}

}  // namespace

std::optional<core::NodeSort> ReadNodeSort(const Value& value, const Report& report) {
  if (!value) return std::nullopt;
  const Fields fields(value, {"type", "resourceweights"}, report);
  core::NodeSort sort;
  const std::string type = ReadText(fields["type"], report).value_or("");
  if (type == "binpacking") {
    sort.kind = core::NodeSort::Kind::kBinPacking;
  } else if (!type.empty() && type != "fair") {
    report.Error(fields["type"].line, "{} is not a node sort type; write fair or binpacking",
                 Quoted(type));
  }
  // Once any weight is given, the other types weigh nothing.
  if (core::Quota weights = ReadWeights(fields["resourceweights"], report); !weights.empty()) {
    sort.weights = std::move(weights);
  }
  return sort;
}

}  // namespace muster::config
