#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "muster/result.h"

namespace muster {

// What the caller knows of its server. Whatever is left empty comes from the environment
// (MUSTER_SERVER, MUSTER_TOKEN, MUSTER_TLS_CA, MUSTER_PARTITION, MUSTER_TLS_CLIENT_CERT,
// MUSTER_TLS_CLIENT_KEY), else from server.json in MUSTER_HOME.
struct Endpoint {
  std::string server;  // HOST:PORT, or several separated by commas. "grpcs://" turns on TLS.
  std::string token;
  std::string tls_ca;  // A file of certificates to trust. It turns on TLS.
  std::string partition;
  // For a server that asks its clients for a certificate: files in PEM form. They turn on TLS.
  std::string tls_client_cert;
  std::string tls_client_key;
};

// MUSTER_HOME, else $XDG_STATE_HOME/muster, else ~/.local/state/muster.
std::filesystem::path HomeDirectory();

}  // namespace muster
