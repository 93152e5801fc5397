#pragma once

#include <memory>

#include "blobs/bucket/bucket.h"
#include "blobs/cache.h"
#include "blobs/shared/policy.h"

namespace muster::store::sql {
class Pool;
}

namespace muster::blobs {

// One that several servers use at once. Its index and what is tiny are in the store, which must
// outlive it, and the rest is in the bucket. It keeps what it reads and writes in `copies` too.
//
// A reader whose blob has no copy there keeps it from eviction by reading on.
Result<std::unique_ptr<Cache>> OpenSharedCache(store::sql::Pool& pool,
                                               std::shared_ptr<Bucket> bucket,
                                               std::unique_ptr<Cache> copies, std::int64_t capacity,
                                               const shared::Policy& policy = {});

}  // namespace muster::blobs
