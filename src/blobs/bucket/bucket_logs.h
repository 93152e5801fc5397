#pragma once

#include <memory>

#include "blobs/blob_store.h"
#include "blobs/bucket/bucket.h"

namespace muster::blobs {

// An object for each log, under its key.
std::unique_ptr<BlobStore> LogsIn(std::shared_ptr<Bucket> bucket);

}  // namespace muster::blobs
