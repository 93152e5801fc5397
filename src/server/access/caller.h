#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "store/rows.h"

namespace muster::server {

using store::Role;

// What stands in for a token in a browser, so that the token is never in a link or a page. The
// server signs it, and stores nothing.
struct Voucher {
  enum class Kind : std::uint8_t { kTicket, kPass };  // tokens.proto explains them.

  Kind kind = Kind::kPass;
  WallTime expires_at;
  Duration pass_life{0};  // Of the pass that a ticket buys.
};

// Whoever a token stands for.
struct Caller {
  core::Owner who;
  Role role = Role::kUser;
  bool writes_cache = false;
  std::stop_token revocation;
  std::string secret_digest;       // Of the token.
  std::optional<Voucher> voucher;  // If that came in the token's place.

  // For calls that last.
  [[nodiscard]] Result<> CheckNotRevoked() const {
    if (voucher && voucher->expires_at <= WallNow())
      return Fail(Code::kUnauthenticated, "the sign-in has expired; `muster ui` prints a new link");
    if (!revocation.stop_requested()) return {};
    return Fail(Code::kUnauthenticated, "the token was revoked; ask an administrator for another");
  }
};

}  // namespace muster::server
