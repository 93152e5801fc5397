#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace muster::bench {

// Runs a backlog through a core alone, in virtual time: no store, network or process. Returns the
// figures as members of a JSON object, or fails unless each task was placed once and succeeded.
Result<std::string> MeasureCore(std::uint32_t workers, std::uint32_t tasks);

}  // namespace muster::bench
