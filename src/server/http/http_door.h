#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "server/listen.h"

namespace muster::server {

struct HttpResponse {
  unsigned status = 200;
  std::string body;  // Plain text.
};

// Answers GET and HEAD from one thread until it is destroyed.
class HttpDoor {
 public:
  // Given the path, with no query. It must not block.
  using Route = std::function<HttpResponse(std::string_view path)>;

  static Result<std::unique_ptr<HttpDoor>> Open(const ListenAddress& address,
                                                const TlsIdentity& tls, Route route);
  virtual ~HttpDoor() = default;
  [[nodiscard]] virtual std::uint16_t port() const = 0;
};

}  // namespace muster::server
