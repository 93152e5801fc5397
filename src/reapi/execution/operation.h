#pragma once

#include <optional>
#include <string>

#include "blobs/tree.h"
#include "engine/partition.h"
#include "muster/v1/task.pb.h"
#include "remote/execution.pb.h"

namespace muster::reapi {

// An operation is a task, so its name is good for as long as its job is kept. With the action's
// hash in it, only those who know the action can ask after it, and no other store's task can match.
struct OperationName {
  engine::TaskId task;  // Job 0 for an answer that needed no task.
  blobs::BlobId action;

  static std::optional<OperationName> Parse(const std::string& text);
  [[nodiscard]] std::string ToString() const;
};

// Of a task of a build.
Result<v1::Action> ReadAction(store::Store& store, engine::TaskId task);

// It is queued while it has no worker.
google::longrunning::Operation Unfinished(const OperationName& name, const std::string& worker);
google::longrunning::Operation Finished(const OperationName& name,
                                        const re::ExecuteResponse& response);

}  // namespace muster::reapi
