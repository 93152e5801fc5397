#pragma once

#include <utility>
#include <variant>

#include "base/result.h"
#include "config/fleet_settings.h"
#include "providers/provider.h"

namespace muster::providers {

// `Settings` is an alternative of config::ProviderSettings.
template <typename Settings>
Result<Settings> SettingsOf(const Wanted::Member& member) {
  MUSTER_ASSIGN(config::FleetSettings all, config::DecodeFleetSettings(member.made_from->settings));
  if (auto* own = std::get_if<Settings>(&all.provider)) return std::move(*own);
  return Fail(Code::kInternal, "its template is for {}", config::NameOf(all.provider));
}

}  // namespace muster::providers
