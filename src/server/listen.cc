#include "server/listen.h"

#include <netdb.h>

#include <array>
#include <charconv>
#include <memory>

#include "client/tls.h"

namespace muster::server {
namespace {

Result<ListenAddress> Parse(std::string_view flag, std::string_view text) {
  const std::size_t colon = text.rfind(':');
  ListenAddress address;
  const auto [end, error] =
      std::from_chars(text.data() + colon + 1, text.data() + text.size(), address.port);
  if (colon == std::string_view::npos || error != std::errc() || end != text.data() + text.size()) {
    return Fail(Code::kInvalid, "{} {} is not HOST:PORT, such as 127.0.0.1:7420", flag, text);
  }
  std::string host(text.substr(0, colon));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) host = "0.0.0.0";
  if (host == "localhost") host = kLoopback;

  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), nullptr, nullptr, &found); code != 0) {
    return Fail(Code::kInvalid, "{} {}: {}", flag, text, ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> first(found, ::freeaddrinfo);
  std::array<char, NI_MAXHOST> ip{};
  ::getnameinfo(first->ai_addr, first->ai_addrlen, ip.data(), ip.size(), nullptr, 0,
                NI_NUMERICHOST);
  address.ip = ip.data();
  address.is_loopback = IsLoopback(address.ip);
  return address;
}

}  // namespace

bool IsLoopback(std::string_view host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

std::string HostAndPort(std::string_view host, std::uint16_t port) {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::string ListenAddress::Reachable() const {
  return IsEverywhere() ? HostAndPort(kLoopback, port) : ToString();
}

Result<std::vector<ListenAddress>> AddressesToTry(std::string_view flag, const std::string& given,
                                                  const std::string& last,
                                                  std::uint16_t usual_port) {
  std::vector<ListenAddress> addresses;
  if (!given.empty()) {
    MUSTER_ASSIGN(addresses.emplace_back(), Parse(flag, given));
    return addresses;
  }
  if (const auto previous =
          Parse(flag, kLoopback + last.substr(std::min(last.rfind(':'), last.size())))) {
    addresses.push_back(*previous);
  }
  addresses.push_back({.ip = kLoopback, .port = usual_port});
  addresses.push_back({.ip = kLoopback, .port = 0});
  return addresses;
}

Result<TlsIdentity> LoadTlsIdentity(const std::string& certificate_file,
                                    const std::string& key_file,
                                    const std::string& client_ca_file) {
  if (certificate_file.empty() && key_file.empty() && client_ca_file.empty()) return TlsIdentity{};
  if (certificate_file.empty() || key_file.empty()) {
    return Fail(Code::kInvalid, "{} needs both --tls-cert and --tls-key",
                client_ca_file.empty() ? "TLS" : "--tls-client-ca");
  }
  MUSTER_ASSIGN(client::KeyPair pair, client::LoadKeyPair(certificate_file, key_file));
  TlsIdentity identity{.certificates = std::move(pair.certificates), .key = std::move(pair.key)};
  if (!client_ca_file.empty()) {
    MUSTER_ASSIGN(identity.client_authorities, client::LoadCertificates(client_ca_file));
  }
  return identity;
}

}  // namespace muster::server
