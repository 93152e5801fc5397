#pragma once

#include <filesystem>
#include <optional>

#include "config/document.h"
#include "config/fleet_settings.h"
#include "config/report.h"

namespace muster::config {

// A fleet file's `provider`. Nothing if it is absent, or has any error.
std::optional<ProviderSettings> ReadProvider(const Value& value,
                                             const std::filesystem::path& directory,
                                             const Report& report);

}  // namespace muster::config
