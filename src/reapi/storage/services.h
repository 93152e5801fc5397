#pragma once

#include <memory>
#include <vector>

#include "blobs/cache.h"
#include "reapi/visitor.h"

namespace grpc {
class Service;
}

namespace muster::reapi {

// Capabilities, ContentAddressableStorage, ByteStream and ActionCache.
std::vector<std::unique_ptr<grpc::Service>> MakeStorageServices(blobs::Cache& cache,
                                                                const Admit& admit);

}  // namespace muster::reapi
