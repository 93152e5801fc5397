#pragma once

#include <cstdint>
#include <string>

#include "scratch_pool.h"

// ByteStream, as Bazel uses it. Each returns its figures as members of a JSON object.
namespace muster::bench {

// One blob goes up and comes down plain, and another in zstd.
Result<std::string> MeasureBlob(const ScratchPool& pool, std::uint32_t mebibytes);
// Blobs of 200 bytes, each in a Write of its own.
Result<std::string> MeasureWrites(const ScratchPool& pool, std::uint32_t count);

}  // namespace muster::bench
