#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "http/peer.h"

namespace muster::providers::kubernetes {

using http::Peer;

// A program that prints credentials: a kubeconfig's `exec`.
struct Plugin {
  std::string api_version;
  std::vector<std::string> command;
  std::map<std::string, std::string> env;
  bool wants_cluster = false;

  bool operator==(const Plugin&) const = default;
};

struct Credentials {
  Peer peer;
  std::string token;
  std::optional<Plugin> plugin;
  std::string namespace_name;  // Never empty.
  std::string context;         // Empty in a cluster.
};

// What a fleet file says of its credentials. Either may be empty.
struct CredentialsChoice {
  std::string kubeconfig;
  std::string context;
};

// Where to look when it does not say.
struct Surroundings {
  std::string service_host;
  std::string service_port;
  std::filesystem::path service_account;
  std::string kubeconfigs;  // Separated by colons.

  static Surroundings OfThisProcess();
};

// From the chosen kubeconfig; or else, unless a context is chosen, from the service account of the
// Pod that this runs in; or else from the kubeconfigs of the surroundings.
Result<Credentials> FindCredentials(const CredentialsChoice& choice, const Surroundings& around);

// Reads a token, less the white space around it.
Result<std::string> ReadToken(const std::filesystem::path& file);

}  // namespace muster::providers::kubernetes
