#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

struct Amount {
  std::int64_t value = 0;  // Thousandths, for vcore.
  std::string text;        // As written.
  int line = 1;
};

// By the file's own names for types, which is how a file is validated.
using Amounts = std::map<std::string, Amount>;

// Leaves out any that is in error. A quantity that does not parse goes to `bad_quantities`.
Amounts ReadAmounts(const Value& value, const Report& report, const Report& bad_quantities);

// The types of which `amounts` has more than `bound`. One that `bound` does not list is unbounded.
std::vector<std::string> TypesAbove(const Amounts& amounts, const Amounts& bound);
// Also true if there are none.
bool AllZero(const Amounts& amounts);
// "500m", "2", "4Gi": exact.
std::string FormatAmount(std::string_view type, std::int64_t value);

// YuniKorn knows nothing by these names, while to Muster they would mean CPU and memory.
bool IsDropped(std::string_view type);
// The core's name for a type of the file.
std::string_view CoreType(std::string_view type);
// In Muster's types and units, and clamped.
core::Quota ToQuota(const Amounts& amounts);

}  // namespace muster::config
