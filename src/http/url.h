#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace muster::http {

struct Url {
  bool has_tls = false;
  std::string authority;  // The host and port, as they were written.
  std::string host;
  std::string port;
  std::string path;  // With no slash at its end.
};

// "http://HOST[:PORT][/PATH]", or the same with https.
std::optional<Url> ParseUrl(std::string_view text);

// For one segment of a path, or one value in a query.
std::string Escape(std::string_view text);
// The reverse. Nothing if a % lacks its two digits.
std::optional<std::string> Unescape(std::string_view text);

}  // namespace muster::http
