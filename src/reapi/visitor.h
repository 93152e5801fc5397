#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"
#include "core/queues/tree_config.h"

namespace grpc {
class ServerContext;
}

namespace muster::reapi {

// Whoever is making a call.
struct Visitor {
  core::Owner who;
  std::string partition;
  bool writes_cache = false;
  std::stop_token revocation;
};

// The server's check of a call's token and partition. `request` is the name of its message.
using Admit = std::function<Result<Visitor>(grpc::ServerContext&, std::string_view request)>;

}  // namespace muster::reapi
