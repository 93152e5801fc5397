#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace muster::providers::kubernetes {

struct Url {
  std::string authority;  // The host and port, as they were written.
  std::string host;
  std::string port;
  std::string path;  // With no slash at its end.
};

Result<Url> ParseHttpsUrl(std::string_view text);

// For one segment of a path, or one value in a query.
std::string Escape(std::string_view text);

}  // namespace muster::providers::kubernetes
