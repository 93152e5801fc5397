#pragma once

#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

namespace muster::providers::kubernetes {

// All that Muster needs to know of a Pod.
struct PodState {
  std::string name;
  std::string uid;
  std::string owner;
  std::string node;  // Empty until it is bound.
  std::optional<bool> safe_to_evict;
  bool is_unschedulable = false;
  // These two are worded for a report, and are empty if there is nothing to say.
  std::string obstacle;    // Why its worker cannot start yet.
  std::string ending;      // Why its worker will never run again.
  std::string disruption;  // Why Kubernetes is deleting it, if it said.
};

PodState StateOf(const nlohmann::json& pod);

}  // namespace muster::providers::kubernetes
