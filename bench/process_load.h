#pragma once

#include <cstdint>
#include <string>

#include "scratch_pool.h"

// How long whole processes take, from their start to their end.
namespace muster::bench {

// `muster run -- true`
Result<std::string> MeasureRun(const ScratchPool& pool, std::uint32_t times);
// minimal-client
Result<std::string> MeasureCall(const ScratchPool& pool, std::uint32_t times);

}  // namespace muster::bench
