#pragma once

#include <filesystem>
#include <memory>

#include "blobs/bucket/bucket.h"

namespace muster::blobs {

// A file for each object. It takes no locks, and needs only that a rename is atomic. Nothing is
// created until the first upload.
std::unique_ptr<Bucket> DirectoryBucket(const std::filesystem::path& root);

}  // namespace muster::blobs
