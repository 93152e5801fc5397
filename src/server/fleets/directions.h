#pragma once

#include <string>

#include "server/listen.h"

namespace muster::server {

// How the workers of fleets reach this server. The addresses are as --server takes them.
struct Directions {
  std::string from_here;
  std::string from_afar;
  std::string tls_ca;  // PEM. Empty for no TLS, or for the authorities that a machine trusts.
};

// With TLS, the addresses have names that the certificate bears. `authority` is PEM, or empty if
// the operator has named none.
Directions DirectionsTo(const ListenAddress& address, const TlsIdentity& tls,
                        const std::string& authority);

}  // namespace muster::server
