#include "server/partitions/rollout_log.h"

#include <algorithm>

#include "base/log.h"
#include "store/catalog.h"

namespace muster::server {

RolloutLog::RolloutLog(const std::string& partition,
                       const std::vector<core::DeploymentRecord>& stored)
    : where_(partition == store::kDefaultPartition ? "" : " of partition " + partition) {
  for (const core::DeploymentRecord& deployment : stored) {
    if (!deployment.history.empty()) last_lines_[deployment.name] = deployment.history.back();
  }
}

void RolloutLog::Note(const core::Changes& changes) {
  for (const std::string& name : changes.forgotten_deployments) last_lines_.erase(name);
  for (const core::DeploymentRecord& deployment : changes.deployments) {
    const std::vector<core::RolloutEvent>& history = deployment.history;
    core::RolloutEvent& last = last_lines_[deployment.name];
    // A history drops its oldest lines, and an eviction raises no revision: neither gives a place.
    const auto first_new = std::find(history.rbegin(), history.rend(), last).base();
    for (const core::RolloutEvent& line : std::ranges::subrange(first_new, history.end())) {
      Warn("deployment {}{}: {}{}", deployment.name, where_, line.sentence,
           line.user.empty() ? "" : fmt::format(" (by {})", line.user));
      last = line;
    }
  }
}

}  // namespace muster::server
