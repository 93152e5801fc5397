#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/result.h"
#include "providers/kubernetes/credentials.h"

namespace muster::providers::kubernetes {

// The credentials of a context, or of the current one if `context` is empty. As with kubectl, the
// first file to define a name wins, and a path is relative to the file that holds it.
Result<Credentials> ReadKubeconfigs(const std::vector<std::filesystem::path>& files,
                                    std::string context);

}  // namespace muster::providers::kubernetes
