#pragma once

#include "base/result.h"
#include "remote/status.pb.h"

namespace grpc {
class Status;
}

namespace muster::reapi {

// kExhausted gets a RetryInfo, without which Bazel gives up after three seconds.
google::rpc::Status ToRpcStatus(const Error& error);
// Details travel in a trailer, and clients take only 8 KiB of those: keep them under 4 KiB.
grpc::Status ToGrpcStatus(const google::rpc::Status& status);

}  // namespace muster::reapi
