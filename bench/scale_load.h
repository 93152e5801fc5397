#pragma once

#include <cstdint>
#include <string>

#include "scratch_pool.h"

namespace muster::bench {

// One server with that many workers, 200 times as many tasks ready, and 2,000 times as many in
// arrival. It goes on for `soak_seconds`, with retention, before its restart and its mass cancel.
Result<std::string> MeasureScale(ScratchPool& pool, const CommandLine& worker,
                                 std::uint32_t workers, std::uint32_t soak_seconds);

}  // namespace muster::bench
