#pragma once

#include <vector>

#include "blobs/cache.h"
#include "blobs/tree.h"
#include "core/placement/footprint.h"
#include "remote/status.pb.h"

// What an action needs from the blob store.
namespace muster::reapi {

// Reads a blob as a message, such as an Action. `what` names it in errors.
Result<> ReadRecord(blobs::Cache& cache, const blobs::BlobId& id, std::string_view what,
                    google::protobuf::MessageLite& record);

struct Survey {
  std::vector<blobs::BlobId> missing;
  core::Footprint footprint;
};
// Checks a tree of inputs against the rules and the limits, and renews all of it. It is kConflict
// if the store could never hold it whole.
Result<Survey> SurveyInputs(blobs::Cache& cache, const blobs::BlobId& root);

// The failure upon which a client uploads these again.
google::rpc::Status MissingStatus(const std::vector<blobs::BlobId>& missing);

}  // namespace muster::reapi
