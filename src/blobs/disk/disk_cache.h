#pragma once

#include <filesystem>
#include <memory>

#include "blobs/cache.h"

namespace muster::blobs {

// It takes the same time however much the cache holds.
Result<std::unique_ptr<Cache>> OpenDiskCache(const std::filesystem::path& directory,
                                             std::int64_t capacity);

}  // namespace muster::blobs
