#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "muster/endpoint.h"

namespace muster::client {

struct Address {
  enum class Scheme : std::uint8_t { kUnstated, kPlain, kTls };
  Scheme scheme = Scheme::kUnstated;
  std::string host_and_port;
  // For gRPC, which skips DNS if this names an address family.
  std::string uri;
};

// [grpc://|grpcs://]HOST[:PORT], with an IPv6 host in brackets.
Result<Address> ParseAddress(std::string_view text);

// One server, with every blank of an Endpoint filled in and checked.
struct Target {
  Address address;
  bool tls = false;
  std::string tls_ca;
  std::string tls_client_cert;
  std::string tls_client_key;
  std::string token;  // Empty if none is known; it is for the server to refuse that.
  std::string partition;
};

// Each is empty if the caller has named none.
std::string PartitionOf(const Endpoint& endpoint);
std::string AuthorityOf(const Endpoint& endpoint);
std::string ClientCertificateOf(const Endpoint& endpoint);
std::string ClientKeyOf(const Endpoint& endpoint);

// One for each address, in order, and at least one. The first takes the endpoint as it is, and the
// second fills its blanks from the environment and server.json.
Result<std::vector<Target>> TargetsOf(const Endpoint& endpoint);
Result<std::vector<Target>> Resolve(const Endpoint& endpoint);

// The token in use, and any that it overrides in the environment or in server.json.
std::vector<std::string> KnownTokens(const Endpoint& endpoint);

}  // namespace muster::client
