#include "http/url.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/core.h>

namespace muster::http {

std::optional<Url> ParseUrl(std::string_view text) {
  const bool has_tls = text.starts_with("https://");
  if (!has_tls && !text.starts_with("http://")) return std::nullopt;
  text.remove_prefix(text.find("//") + 2);
  while (text.ends_with('/')) text.remove_suffix(1);

  const std::size_t slash = std::min(text.find('/'), text.size());
  std::string_view host = text.substr(0, slash);
  Url url{.has_tls = has_tls,
          .authority = std::string(host),
          .port = has_tls ? "443" : "80",
          .path = std::string(text.substr(slash))};
  if (const std::size_t colon = host.rfind(':'); colon != host.npos && !host.ends_with(']')) {
    url.port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  url.host = host;
  const bool is_port = !url.port.empty() && url.port.find_first_not_of("0123456789") == host.npos;
  if (host.empty() || host.contains('@') || !is_port) return std::nullopt;
  return url;
}

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("-._~").contains(each);
    escaped += is_plain ? std::string(1, each) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

std::optional<std::string> Unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string_view digits = text.substr(i + 1, 2);
      if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
        return std::nullopt;
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace muster::http
