#pragma once

#include <string>

namespace muster::http {

// A server, and what a TLS handshake with it takes. Certificates and keys are PEM.
struct Peer {
  std::string url;
  std::string ca;              // If it is empty, the system's authorities are trusted.
  std::string certified_name;  // If it is not the URL's host.
  bool skips_verification = false;
  std::string client_certificate;
  std::string client_key;

  bool operator==(const Peer&) const = default;
};

}  // namespace muster::http
