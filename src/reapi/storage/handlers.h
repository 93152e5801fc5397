#pragma once

#include <functional>

#include "blobs/cache.h"
#include "blobs/tree.h"
#include "reapi/visitor.h"
#include "remote/bytestream.pb.h"
#include "remote/storage.pb.h"

// The calls that move blobs and cached results, with no gRPC in them. Each may block.
namespace muster::reapi {

namespace bs = google::bytestream;

struct StorageCall {
  blobs::Cache& cache;
  Visitor visitor;
};

// These two fail once the caller has gone. `Receive` is false at the end of its messages.
template <typename Response>
using Send = std::function<Result<>(const Response&, bool is_last)>;
using Receive = std::function<Result<bool>(bs::WriteRequest&)>;

// A request that names none means SHA-256.
Result<> CheckDigestFunction(re::DigestFunction::Value function);

Result<re::ServerCapabilities> Handle(const StorageCall&, const re::GetCapabilitiesRequest&);

Result<re::FindMissingBlobsResponse> Handle(const StorageCall&, const re::FindMissingBlobsRequest&);
Result<re::BatchUpdateBlobsResponse> Handle(const StorageCall&, const re::BatchUpdateBlobsRequest&);
Result<re::BatchReadBlobsResponse> Handle(const StorageCall&, const re::BatchReadBlobsRequest&);
Result<> Handle(const StorageCall&, const re::GetTreeRequest&, const Send<re::GetTreeResponse>&);

Result<> Handle(const StorageCall&, const bs::ReadRequest&, const Send<bs::ReadResponse>&);
Result<bs::WriteResponse> HandleWrite(const StorageCall&, const Receive&);
Result<bs::QueryWriteStatusResponse> Handle(const StorageCall&, const bs::QueryWriteStatusRequest&);

Result<re::ActionResult> Handle(const StorageCall&, const re::GetActionResultRequest&);
Result<re::ActionResult> Handle(const StorageCall&, const re::UpdateActionResultRequest&);

}  // namespace muster::reapi
