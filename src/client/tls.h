#pragma once

#include <string>

#include "base/result.h"
#include "client/target.h"

// gRPC reports any mistake in TLS as a port that it cannot open, or a connection that was closed.
// These find the cause.
namespace muster::client {

// PEM.
struct KeyPair {
  std::string certificates;
  std::string key;
};

// Each gives the text of files that it has checked. Every error is kInvalid.
Result<std::string> LoadCertificates(const std::string& file);
Result<KeyPair> LoadKeyPair(const std::string& certificate_file, const std::string& key_file);

// Shakes hands with the server, and fails if either side refuses the other. A server that is away
// or silent has refused nothing.
Result<> CheckHandshake(const Target& target);

}  // namespace muster::client
