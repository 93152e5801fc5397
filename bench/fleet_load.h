#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

// The decisions of fleets, with no core around them. Each returns the fields of a JSON object.
namespace muster::bench {

// How long it takes to choose that many of a packed fleet's workers to retire.
Result<std::string> MeasureRetiring(std::uint32_t workers, std::uint32_t victims);
// The node-hours of that many days of rising and falling load, under Muster's order and Agones's.
Result<std::string> MeasureDays(std::uint32_t days);

}  // namespace muster::bench
