#pragma once

#include "config/document.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

// What a configured child of `parent` has before its own keys are read.
core::QueueSettings InheritedFrom(const core::QueueSettings& parent);

// For telling where a property can have no effect.
struct PropertySite {
  bool is_root = false;
  bool quota_preemption = false;  // The partition's switch.
};

// A bad value draws a warning, and gives the default rather than what was inherited.
void ReadProperties(const Value& value, PropertySite site, const Report& report,
                    core::QueueSettings& settings);

}  // namespace muster::config
