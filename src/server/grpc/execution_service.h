#pragma once

#include "remote/execution.grpc.pb.h"
#include "server/api/operations.h"
#include "server/grpc/reception.h"

namespace muster::server::services {

// On the wire, a call with one request is a two-way stream whose client sends one message. Served
// as such, these calls are carried by Duplex, and the thousands of a build cost no threads.
class ExecutionService final : public re::Execution::Service {
 public:
  // In the order of execution.proto.
  static constexpr int kExecute = 0;
  static constexpr int kWaitExecution = 1;

  ExecutionService() {
    for (const int method : {kExecute, kWaitExecution}) {
      MarkMethodStreamed(method, nullptr);
      MarkMethodAsync(method);
    }
  }

  using grpc::Service::RequestAsyncBidiStreaming;
};

// What a build tool says of a call. It is only for show, so what cannot be read is left out.
inline re::RequestMetadata MetadataOf(const grpc::ServerContext& context) {
  const std::string_view header = Header(context, kBuildMetadata);
  re::RequestMetadata metadata;
  if (!metadata.ParseFromArray(header.data(), static_cast<int>(header.size()))) return {};
  return metadata;
}

}  // namespace muster::server::services
