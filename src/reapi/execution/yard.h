#pragma once

#include <functional>

#include "blobs/blob_store.h"
#include "blobs/cache.h"
#include "core/records.h"
#include "reapi/execution/pins.h"

namespace muster::engine {
struct Submission;
}
namespace muster::v1 {
class SubmitRequest;
}

namespace muster::reapi {

struct Options {
  Duration action_time{0};  // For an action that states no timeout.
  Duration max_action_time{0};
  core::Labels label_defaults;
  // The server's check of any submission, for one whose task is an action.
  std::function<Result<engine::Submission>(const core::Owner&, v1::SubmitRequest&)> read_submission;
};

// What the actions of all partitions share.
struct Yard {
  Options options;
  blobs::Cache& cache;
  blobs::BlobStore& logs;
  std::function<void(std::function<void()>)> run_later;  // On a thread that may block.
  Pins pins;
};

}  // namespace muster::reapi
