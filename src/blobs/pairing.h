#pragma once

#include "blobs/bucket/bucket.h"

namespace muster::store {
class Catalog;
}

// A store's rows name logs and blobs, and what no row names is removed. So a store has one place
// for those, and a place has one store. Each is known by what it holds and not by its name, which
// may differ between machines, or be the same for two places.
//
// `bucket` is null for a directory that is one server's own. A mismatch is kConflict.
namespace muster::blobs {

// Pairs them if neither is yet, and then checks. Servers may do this at the same time.
Result<> Pair(store::Catalog& catalog, Bucket* bucket);
// It writes nothing.
Result<> CheckPairing(store::Catalog& catalog, Bucket* bucket);

}  // namespace muster::blobs
