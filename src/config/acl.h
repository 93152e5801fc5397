#pragma once

#include "config/document.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

// "users", or "users groups", each a list with commas.
core::Acl ReadAcl(const Value& value, const Report& report);

}  // namespace muster::config
