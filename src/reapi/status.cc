#include "reapi/status.h"

#include <algorithm>

#include <grpcpp/support/status.h>

#include "client/text.h"

namespace muster::reapi {

google::rpc::Status ToRpcStatus(const Error& error) {
  google::rpc::Status status;
  status.set_code(static_cast<int>(error.code));
  // A client could not parse a status whose message is not UTF-8.
  status.set_message(IsUtf8(error.message) ? error.message : Printable(error.message));
  if (error.code == Code::kExhausted) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(error.retry_after).count();
    google::rpc::RetryInfo retry;
    retry.mutable_retry_delay()->set_seconds(std::max<std::int64_t>(seconds, 1));
    status.add_details()->PackFrom(retry);
  }
  return status;
}

grpc::Status ToGrpcStatus(const google::rpc::Status& status) {
  if (status.code() == 0) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()), status.message(),
          status.details().empty() ? "" : status.SerializeAsString()};
}

}  // namespace muster::reapi
