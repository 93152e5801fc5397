#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace muster::bench {

// How long a change of the ramp holds up the core while that many tasks wait, in jobs of that size.
// Returns the fields of a JSON object.
Result<std::string> MeasureRamp(std::uint32_t tasks, std::uint32_t job_size);

}  // namespace muster::bench
