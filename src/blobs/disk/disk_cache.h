#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "base/time.h"
#include "blobs/cache.h"

namespace muster::blobs {

// What tests stand in for.
struct DiskSurroundings {
  // Bytes that the cache may still take from its disk; negative if it should give some back.
  std::function<std::int64_t()> spare_bytes;
  // The least time between rounds of eviction that find too little to evict.
  Duration rest = std::chrono::milliseconds(500);
};

// It takes the same time however much the cache holds. One whose index cannot be read is set aside,
// and an empty one takes its place.
Result<std::unique_ptr<Cache>> OpenDiskCache(const std::filesystem::path& directory,
                                             std::int64_t capacity,
                                             DiskSurroundings surroundings = {});

}  // namespace muster::blobs
