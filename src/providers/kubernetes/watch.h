#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "providers/kubernetes/api.h"

namespace muster::providers::kubernetes {

struct PodListener {
  std::function<void(std::vector<PodState>)> on_list;  // All that there are.
  std::function<void(PodEvent)> on_event;
  std::function<void(const std::string&)> on_trouble;
};

// Follows an owner's Pods until `stop` is requested, whatever goes wrong.
void FollowPods(Api& api, const std::string& owner, const PodListener& listener,
                const std::stop_token& stop);

}  // namespace muster::providers::kubernetes
