#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "server/api/backend.h"
#include "server/cluster/forwarding.h"

namespace muster::server {

constexpr const char* kBuildMetadata = "build.bazel.remote.execution.v2.requestmetadata-bin";

// What a call says of itself, whichever door it came in by.
struct Knock {
  std::string_view request;  // The name of its request's message, which tells the calls apart.
  std::string_view authorization;
  std::string_view partition;
  std::string_view build_metadata;
  bool was_forwarded = false;
  std::function<std::string()> peer;  // As gRPC would name it.
  std::function<bool()> is_abandoned = [] { return false; };
};

// Checks the token, and that its role may make this call, and finds the partition and its owner.
Result<Call> Admit(Site& site, const Knock& knock);

// For a call that is another server's to serve.
Envelope EnvelopeOf(const Knock& knock, const Call& call, std::string method);

// A call that has a thread of its own.
struct Errand {
  const google::protobuf::Descriptor& request;
  bool is_stream = false;
  std::function<Result<>(const Call&)> serve;
  Exchange exchange;  // For when it is another server's to serve.
};

// Admits it, and has it served here or by its partition's owner.
Result<> Dispatch(Site& site, const Knock& knock, Errand errand);

}  // namespace muster::server
