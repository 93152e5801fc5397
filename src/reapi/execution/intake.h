#pragma once

#include <expected>
#include <string>

#include "blobs/tree.h"
#include "engine/partition.h"
#include "muster/v1/task.pb.h"
#include "reapi/execution/yard.h"
#include "reapi/visitor.h"
#include "remote/execution.pb.h"

// From a request to execute an action to the submission of its task.
namespace muster::reapi {

// Who is asking, and what they say of why.
struct Asker {
  Visitor visitor;
  re::RequestMetadata metadata;
  std::string peer;  // Its connection.

  [[nodiscard]] std::string Invocation() const;
};

constexpr const char* kInvocationTag = "invocation";

struct Prepared {
  engine::Submission submission;
  v1::Action action;  // As it is in the submission's input.
  Pins::Pin pin;
};

std::expected<Prepared, google::rpc::Status> Prepare(Yard& yard, const Asker& asker,
                                                     const blobs::BlobId& action,
                                                     const re::ExecuteRequest& request);

}  // namespace muster::reapi
