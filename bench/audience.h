#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "muster/client.h"

namespace muster::bench {

// `queue`, while a thousand streams of events are open over HTTP: 700 of changes that are read, 150
// of changes that never are, and 150 that follow the log of a job that waits.
Result<std::string> MeasureWatched(Client& client, std::uint32_t tasks);

}  // namespace muster::bench
