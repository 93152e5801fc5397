#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "config/fleet_settings.h"
#include "providers/process/process_provider.h"
#include "server/fleets/directions.h"

namespace muster::server {

// The providers of one fleet: one for each kind that its templates name.
class Supplier {
 public:
  // What those of one partition share.
  struct Setting {
    std::string partition;
    providers::ProcessPaths paths;
    providers::Provider::Reporter report;
    Directions directions;
    std::vector<std::string> other_servers;
    providers::Tenure tenure;
  };

  Supplier(const Setting& setting, std::string token)
      : setting_(setting), token_(std::move(token)) {}

  // The view must be durable, and have its members. After a failure no provider has heard of it.
  Result<> Converge(const core::FleetView& fleet);
  // For when the fleet is gone.
  void Dismiss();

 private:
  struct Kind {
    std::unique_ptr<providers::Provider> provider;
    providers::Wanted wanted;  // It has members only during Converge.
    std::string own_server;
    bool is_needed = false;
  };

  Kind& KindFor(const std::string& fleet, const config::ProviderSettings& settings);
  void TellProviders();

  const Setting& setting_;
  const std::string token_;
  std::map<std::string_view, Kind> kinds_;
};

}  // namespace muster::server
