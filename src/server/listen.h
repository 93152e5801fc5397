#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace muster::server {

constexpr const char* kLoopback = "127.0.0.1";

// Of a name, or a numeric address.
bool IsLoopback(std::string_view host);
std::string HostAndPort(std::string_view host, std::uint16_t port);

struct ListenAddress {
  std::string ip;  // Numeric.
  std::uint16_t port = 0;
  bool is_loopback = true;

  [[nodiscard]] std::string ToString() const { return HostAndPort(ip, port); }
  [[nodiscard]] bool IsEverywhere() const { return ip == "0.0.0.0" || ip == "::"; }
  // For clients on this machine: loopback in place of "every interface".
  [[nodiscard]] std::string Reachable() const;
};

// PEM. All are empty for no TLS.
struct TlsIdentity {
  std::string certificates;
  std::string key;
  std::string client_authorities;  // Empty if clients need no certificate.

  [[nodiscard]] bool enabled() const { return !certificates.empty(); }
};

// The addresses to try, in order: the one that `flag` was given, or else those on loopback that
// Options describes. `last` is the address of this home's last server.
Result<std::vector<ListenAddress>> AddressesToTry(std::string_view flag, const std::string& given,
                                                  const std::string& last,
                                                  std::uint16_t usual_port);

// Checks the files, whose faults gRPC would report only as a port that it cannot open.
Result<TlsIdentity> LoadTlsIdentity(const std::string& certificate_file,
                                    const std::string& key_file, const std::string& client_ca_file);

}  // namespace muster::server
