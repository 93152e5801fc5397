#pragma once

#include "config/report.h"
#include "config/strict.h"
#include "core/fleets/records.h"

namespace muster::config {

// From a fleet file's own keys: how many workers it has, where their tasks go, and how they change.
core::FleetPolicy ReadPolicy(const Fields& file, const Report& report);

}  // namespace muster::config
