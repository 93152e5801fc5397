#pragma once

#include <functional>

#include "reapi/execution/pins.h"

namespace muster::store {
class Catalog;
}

namespace muster::reapi {

// A cache's Keeper. It covers this server's pins, and the unfinished tasks of every partition,
// whichever server owns it.
Result<> KeepWhatLiveTasksNeed(store::Catalog& catalog, blobs::Cache& cache, Pins& pins,
                               const std::function<void(const blobs::BlobId&)>& keep);

}  // namespace muster::reapi
