#pragma once

#include "base/result.h"
#include "muster/v1/jobs.pb.h"

namespace muster::client {

// Refuses what protobuf could not carry, and adds the request id that makes repeating safe.
Result<> PrepareSubmission(v1::SubmitRequest& job);

// Whether it needs no streaming, with room to spare for an envelope.
bool FitsOneMessage(const v1::SubmitRequest& job);

}  // namespace muster::client
