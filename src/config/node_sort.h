#pragma once

#include <optional>

#include "config/document.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

// A partition's nodesortpolicy. Without one, tasks go where they fit best.
std::optional<core::NodeSort> ReadNodeSort(const Value& value, const Report& report);

}  // namespace muster::config
