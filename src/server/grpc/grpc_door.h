#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/api/backend.h"
#include "server/listen.h"

namespace muster::server {

// Serves the API over gRPC until it is destroyed, which cancels every call and waits for them.
class GrpcDoor {
 public:
  // It sets the site's address before any call can read it.
  static Result<std::unique_ptr<GrpcDoor>> Open(const ListenAddress& address,
                                                const TlsIdentity& tls, Site& site);
  virtual ~GrpcDoor() = default;

  // With the port that it was given, if it asked for any.
  [[nodiscard]] virtual const ListenAddress& address() const = 0;
};

}  // namespace muster::server
