#pragma once

#include <stop_token>

#include "base/result.h"
#include "store/rows.h"

namespace muster::server {

using store::Role;

// Whoever a token stands for.
struct Caller {
  core::Owner who;
  Role role = Role::kUser;
  bool writes_cache = false;
  std::stop_token revocation;

  // For calls that last.
  [[nodiscard]] Result<> CheckNotRevoked() const {
    if (!revocation.stop_requested()) return {};
    return Fail(Code::kUnauthenticated, "the token was revoked; ask an administrator for another");
  }
};

}  // namespace muster::server
