#pragma once

#include <filesystem>
#include <memory>

#include "blobs/blob_store.h"

namespace muster::blobs {

// One file for each blob, below `directory`. Files that it adopts must be on the same file system.
Result<std::unique_ptr<BlobStore>> OpenDiskStore(const std::filesystem::path& directory);

}  // namespace muster::blobs
