#pragma once

#include <memory>

#include "providers/provider.h"

namespace muster::providers {

// Runs each member as a Pod of the same name, through the API server that its template names.
std::unique_ptr<Provider> MakeKubernetesProvider(Provider::Reporter report);

}  // namespace muster::providers
