#pragma once

#include <cstdint>
#include <functional>

#include "blobs/cache.h"
#include "blobs/tree.h"

namespace muster::reapi {

// kInvalid if the blob is too big to be read whole, or is no such message.
Result<> ReadMessage(blobs::Cache& cache, const blobs::BlobId& id,
                     google::protobuf::Message& message);

// Of a directory below the root. An absent root is always kNotFound.
enum class IfAbsent : std::uint8_t { kFail, kSkip };

// Breadth first, and once for each distinct directory, in however many places it appears.
Result<> VisitDirectories(blobs::Cache& cache, const blobs::BlobId& root, IfAbsent if_absent,
                          const std::function<Result<>(const re::Directory&)>& visit);

}  // namespace muster::reapi
