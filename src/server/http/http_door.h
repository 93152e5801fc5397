#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "server/http/exchange.h"
#include "server/http/traffic.h"
#include "server/listen.h"

namespace muster::server {

// Speaks HTTP/1.1, on one thread for all connections, until it is destroyed.
class HttpDoor {
 public:
  // Neither it nor what it returns may block.
  using Planner = std::function<HttpPlan(HttpRequest request)>;

  static Result<std::unique_ptr<HttpDoor>> Open(const ListenAddress& address,
                                                const TlsIdentity& tls, Planner planner,
                                                Traffic& traffic);
  virtual ~HttpDoor() = default;
  [[nodiscard]] virtual std::uint16_t port() const = 0;
};

}  // namespace muster::server
