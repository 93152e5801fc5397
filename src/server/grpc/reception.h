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

constexpr const char* kBuildMetadata = "build.bazel.remote.execution.v2.requestmetadata-bin";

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

inline Envelope EnvelopeOf(const ServerContext& context, const Call& call, std::string method) {
  Envelope envelope{.method = std::move(method),
                    .partition = call.backend.partition,
                    .headers = {{kForwardedFor, context.peer()}}};
  for (const char* name : {"authorization", kBuildMetadata}) {
    const std::string_view value = Header(context, name);
    if (!value.empty()) envelope.headers.emplace_back(name, value);
  }
  return envelope;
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

  // `request` is the name of the call's message. A `partition` overrides the call's own.
  Result<Call> Admit(ServerContext& context, std::string_view request,
                     std::string_view partition = {}) const {
    opened_.wait();
    if (partition.empty()) partition = Header(context, kPartitionHeader);
    MUSTER_ASSIGN(Call call,
                  server::Admit(site_, {.request = request,
                                        .authorization = Header(context, "authorization"),
                                        .partition = partition,
                                        .was_forwarded = !Header(context, kForwardedFor).empty()}));
    call.is_abandoned = [&context, moved = call.route.moved] {
      return context.IsCancelled() || moved.stop_requested();
    };
    return call;
  }

  // A call that has a thread of its own.
  struct Errand {
    const google::protobuf::Descriptor& request;
    bool is_stream = false;
    std::string_view partition;
    std::function<Result<>(const Call&)> serve;
    Exchange exchange;  // For when it is another server's to serve.
  };

  Status Serve(ServerContext& context, Errand errand) const {
    errand.exchange.is_abandoned = [&context] { return context.IsCancelled(); };
    while (true) {
      const Result<Call> call = Admit(context, errand.request.name(), errand.partition);
      if (!call) return ToStatus(std::unexpected(call.error()), context);
      if (call->route.is_here) return ToStatus(errand.serve(*call), context);
      const Envelope envelope =
          EnvelopeOf(context, *call, MethodOf(errand.request, errand.is_stream));
      if (const auto ending = Forward(*site_.relays, call->route, envelope, errand.exchange))
        return ToStatus(*ending, context);
    }
  }

  template <typename Request, typename Response>
  Status Unary(ServerContext* context, const Request* request, Response* response,
               std::string_view partition = {}) const {
    const auto serve = [&](const Call& call) -> Result<> {
      MUSTER_ASSIGN(*response, Handle(call, *request));
      return {};
    };
    return Serve(*context, {.request = *Request::descriptor(),
                            .partition = partition,
                            .serve = serve,
                            .exchange = Exchange::Of(*request, *response)});
  }

 private:
  Site& site_;
  std::latch opened_{1};
};

}  // namespace muster::server::services
