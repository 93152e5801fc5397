#pragma once

#include "blobs/bucket/bucket.h"
#include "blobs/inventory.h"

namespace muster::store::sql {
class Pool;
}

namespace muster::blobs {

// The pool must outlive it.
std::unique_ptr<Inventory> InventoryOfShared(store::sql::Pool& pool,
                                             std::shared_ptr<Bucket> bucket);

}  // namespace muster::blobs
