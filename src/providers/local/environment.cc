#include "providers/local/environment.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "base/file.h"
#include "client/target.h"

namespace muster::providers {
namespace {

config::Environment Inherited() {
  const std::vector<std::string> tokens = client::KnownTokens({});
  config::Environment environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    const std::size_t equals = entry.find('=');
    const auto is_held = [&](const std::string& token) { return entry.contains(token); };
    if (equals == std::string_view::npos || std::ranges::any_of(tokens, is_held)) continue;
    environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  for (const char* name : {"MUSTER_TLS_CA", "MUSTER_TLS_CLIENT_CERT", "MUSTER_TLS_CLIENT_KEY"}) {
    environment.erase(name);
  }
  return environment;
}

// Not durably, since it is written again for each command.
Result<> WriteFile(const std::filesystem::path& path, std::string_view contents) {
  MUSTER_TRY(MakeDirectories(path.parent_path()));
  MUSTER_ASSIGN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  return WriteAt(file, 0, contents);
}

}  // namespace

Result<config::Environment> EnvironmentFor(const core::MemberRecord& member, const Access& access,
                                           const config::Environment& env,
                                           const std::filesystem::path& directory) {
  config::Environment environment = Inherited();
  for (const auto& [name, value] : env) environment[name] = value;
  environment["MUSTER_FLEET"] = member.fleet;
  environment["MUSTER_WORKER"] = member.name;
  environment["MUSTER_SERVER"] = access.server;
  environment["MUSTER_TOKEN"] = access.token;
  environment["MUSTER_PARTITION"] = access.partition;
  if (!access.tls_ca.empty()) {
    const std::filesystem::path certificates = directory / "ca.pem";
    MUSTER_TRY(WriteFile(certificates, access.tls_ca));
    environment["MUSTER_TLS_CA"] = certificates;
  }
  return environment;
}

std::vector<std::string> Flatten(const config::Environment& environment) {
  std::vector<std::string> entries;
  entries.reserve(environment.size());
  for (const auto& [name, value] : environment)
    entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace muster::providers
