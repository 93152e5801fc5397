#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// The part of a fleet's template that the core does not read. Paths in it are absolute, except that
// a program with no slash is looked for on PATH, and that a Pod's command is left as written.
namespace muster::config {

using Environment = std::map<std::string, std::string>;

struct ProcessProvider {
  std::vector<std::string> command;  // In place of `muster worker`, unless it is empty.
  Environment env;

  bool operator==(const ProcessProvider&) const = default;
};

struct CommandProvider {
  std::vector<std::string> start;
  std::vector<std::string> stop;  // Empty if a worker that exits leaves nothing behind.
  Environment env;
  Duration timeout = std::chrono::minutes(10);  // For each run of either.

  bool operator==(const CommandProvider&) const = default;
};

// Any of these but the image may be empty.
struct KubernetesProvider {
  std::string namespace_name;  // Or else that of the credentials, or "default".
  std::string image;
  std::string kubeconfig;
  std::string context;
  std::string server;                // At which Pods reach Muster, if not at its own address.
  std::vector<std::string> command;  // In place of `muster worker`.
  Environment env;
  std::string service_account;
  std::map<std::string, std::string> node_selector;
  std::vector<std::string> image_pull_secrets;
  std::string pod;  // A JSON object with `metadata` or `spec`, to merge over the generated Pod.

  bool operator==(const KubernetesProvider&) const = default;
};

using ProviderSettings = std::variant<ProcessProvider, CommandProvider, KubernetesProvider>;

struct FleetSettings {
  std::optional<std::uint32_t> prefetch;  // Without it the depth adapts.
  std::string run_as;
  bool trust_users = false;
  bool sandbox = false;
  ProviderSettings provider;

  bool operator==(const FleetSettings&) const = default;
};

// For core::Template::settings. Equal settings give equal bytes, in later versions too.
std::string Encode(const FleetSettings& settings);
Result<FleetSettings> DecodeFleetSettings(std::string_view encoded);

// "process", "command" or "kubernetes".
std::string_view NameOf(const ProviderSettings& provider);

}  // namespace muster::config
