#pragma once

#include <optional>

#include "config/document.h"
#include "config/report.h"

namespace muster::config {

bool IsKubernetesObject(const Value& root);

// The queue file inside a ConfigMap, with the lines of the outer file. Nothing after an error.
std::optional<Document> OpenConfigMap(const Value& root, const Report& report);

}  // namespace muster::config
