#pragma once

#include <thread>

#include "blobs/bucket/bucket.h"
#include "blobs/shared/index.h"

namespace muster::blobs::shared {

// No upload takes this long to get from its object to its row.
constexpr Duration kAgeOfStray = std::chrono::days(1);

// Removes the old objects on one shelf that no row names.
Result<> RemoveStrays(Bucket& bucket, Index& index, unsigned shelf, WallTime now);

// Does that for one shelf after another, about all in a day, and drops old unfinished uploads.
std::jthread StartJanitor(Bucket& bucket, Index& index);

}  // namespace muster::blobs::shared
