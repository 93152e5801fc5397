#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/result.h"
#include "config/fleet_settings.h"
#include "providers/provider.h"

namespace muster::providers {

// The server's environment without its tokens, then the fleet's `env`, then the variables that
// tell a worker who it is and where its server is. Any certificates are written in `directory`.
Result<config::Environment> EnvironmentFor(const core::MemberRecord& member, const Access& access,
                                           const config::Environment& env,
                                           const std::filesystem::path& directory);

// As exec takes it.
std::vector<std::string> Flatten(const config::Environment& environment);

}  // namespace muster::providers
