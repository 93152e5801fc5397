#pragma once

#include <filesystem>
#include <memory>

#include "providers/provider.h"

namespace muster::providers {

// Runs an operator's scripts to start and stop each worker. `main` must call ServeIfMinder.
// The directory is absolute, and is one for all of a server's fleets and providers.
std::unique_ptr<Provider> MakeCommandProvider(std::filesystem::path state_directory,
                                              Provider::Reporter report);

}  // namespace muster::providers
