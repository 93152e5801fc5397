#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "providers/provider.h"

namespace muster::providers {

// Paths are absolute.
struct ProcessPaths {
  std::filesystem::path state_directory;  // One for all of a server's fleets and providers.
  std::filesystem::path program;          // Muster's own, as it was named when the server started.
  std::filesystem::path home;             // Where server.json is.
  std::vector<std::string> secret_variables;  // The server's, which its workers do not inherit.
};

// Runs each worker as a process on the server's machine. `main` must call ServeIfMinder.
std::unique_ptr<Provider> MakeProcessProvider(ProcessPaths paths, Provider::Reporter report);

}  // namespace muster::providers
