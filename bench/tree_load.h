#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

// The queue tree's costs, in the core alone. Each returns the fields of a JSON object.
namespace muster::bench {

// A full pool in which tasks end one at a time, so that each grant bears a whole step.
Result<std::string> MeasureGrants(std::uint32_t leaves);
// A leaf with that many single-task jobs becomes a parent.
Result<std::string> MeasureMove(std::uint32_t tasks);

}  // namespace muster::bench
