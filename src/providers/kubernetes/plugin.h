#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "providers/kubernetes/credentials.h"

namespace muster::providers::kubernetes {

// What a credential plugin printed: a token, or a certificate and its key.
struct Grant {
  std::string token;
  std::string client_certificate;
  std::string client_key;
  std::optional<WallTime> expires_at;
};

// Waits for it, until it has had a minute or `stop` is requested. Its stderr is the server's.
Result<Grant> RunPlugin(const Plugin& plugin, const Peer& cluster, const std::stop_token& stop);

}  // namespace muster::providers::kubernetes
