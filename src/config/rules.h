#pragma once

#include <span>
#include <vector>

#include "config/document.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

// Fixed rules are checked against `queues`, unless there are none: errors have hidden the tree.
std::vector<core::PlacementRule> ReadRules(const Value& value,
                                           std::span<const core::QueueConfig> queues,
                                           const Report& report);

}  // namespace muster::config
