#pragma once

#include <latch>
#include <string>
#include <string_view>

#include "server/api/admission.h"
#include "server/api/handlers.h"
#include "server/cluster/forwarding.h"
#include "server/grpc/duplex.h"
#include "server/listen.h"

namespace muster::server::services {

using grpc::ServerContext;
using grpc::Status;

// Empty if there is none.
inline std::string_view Header(const ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

// gRPC's name for where the call began.
inline std::string OriginOf(const ServerContext& context) {
  const std::string_view first = Header(context, kForwardedFor);
  return first.empty() ? context.peer() : std::string(first);
}

// `request` is the name of the call's message.
inline Knock KnockOf(ServerContext& context, std::string_view request) {
  return {.request = request,
          .authorization = Header(context, "authorization"),
          .partition = Header(context, kPartitionHeader),
          .build_metadata = Header(context, kBuildMetadata),
          .was_forwarded = !Header(context, kForwardedFor).empty(),
          .peer = [&context] { return context.peer(); },
          .is_abandoned = [&context] { return context.IsCancelled(); }};
}

// Every call passes through here.
class Reception {
 public:
  explicit Reception(Site& site) : site_(site) {}

  void OpenAt(const ListenAddress& address) {
    site_.address = address.Reachable();
    site_.is_loopback = address.is_loopback;
    opened_.count_down();
  }

  Result<Call> Admit(ServerContext& context, std::string_view request) const {
    opened_.wait();
    return server::Admit(site_, KnockOf(context, request));
  }

  // A `partition` overrides the call's own.
  Status Serve(ServerContext& context, Errand errand, std::string_view partition = {}) const {
    opened_.wait();
    Knock knock = KnockOf(context, errand.request.name());
    if (!partition.empty()) knock.partition = partition;
    return ToStatus(Dispatch(site_, knock, std::move(errand)), context);
  }

  template <typename Request, typename Response>
  Status Unary(ServerContext* context, const Request* request, Response* response,
               std::string_view partition = {}) const {
    const auto serve = [&](const Call& call) -> Result<> {
      MUSTER_ASSIGN(*response, Handle(call, *request));
      return {};
    };
    return Serve(*context,
                 {.request = *Request::descriptor(),
                  .serve = serve,
                  .exchange = Exchange::Of(*request, *response)},
                 partition);
  }

  template <typename Request, typename Chunk>
  Status Streamed(ServerContext* context, const Request* request,
                  grpc::ServerWriter<Chunk>* writer) const {
    const auto serve = [&](const Call& call) {
      return Handle(call, *request, [&](const Chunk& chunk) { return writer->Write(chunk); });
    };
    Chunk chunk;
    Exchange exchange = Exchange::Of(*request, chunk);
    exchange.write = [&](const std::string& bytes) {
      return chunk.ParseFromString(bytes) && writer->Write(chunk);
    };
    return Serve(*context,
                 {.request = *Request::descriptor(), .serve = serve, .exchange = exchange});
  }

 private:
  Site& site_;
  std::latch opened_{1};
};

}  // namespace muster::server::services
