#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/api/conversation.h"
#include "server/cluster/route.h"

namespace muster::server {

constexpr const char* kPartitionHeader = "muster-partition";
// The header by which an owner knows a forwarded call. It holds gRPC's name for the first caller.
constexpr const char* kForwardedFor = "muster-forwarded-for";

// A call, but for its messages.
struct Envelope {
  std::string method;  // As "/muster.v1.Jobs/Submit".
  std::string partition;
  std::vector<std::pair<std::string, std::string>> headers;
};

// A call of any kind on its way to a partition's owner, whose messages it does not read. It waits
// for that to be reached, and ends with kUnavailable when its route changes.
class Relay : public ByteConversation {
 public:
  // Until then it has asked for no input, so the call can still go elsewhere.
  [[nodiscard]] virtual bool has_begun() = 0;
};

// Carries every Relay of a server on one thread. They must all be closed before it is destroyed.
class Relays {
 public:
  static std::unique_ptr<Relays> Start();
  virtual ~Relays() = default;

  virtual std::shared_ptr<Relay> Open(const Route& route, const Envelope& envelope,
                                      Relay::Wake wake) = 0;
};

}  // namespace muster::server
