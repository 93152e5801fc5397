#pragma once

#include <string_view>

#include "server/api/backend.h"

namespace muster::server {

// What a call says of itself, whichever door it came in by.
struct Knock {
  std::string_view request;  // The name of its request's message, which tells the calls apart.
  std::string_view authorization;
  std::string_view partition;
  bool was_forwarded = false;
};

// Checks the token, and that its role may make this call, and finds the partition and its owner.
Result<Call> Admit(Site& site, const Knock& knock);

}  // namespace muster::server
