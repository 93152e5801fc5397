#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/changes.h"

namespace muster::server {

// Logs each line that is added to a deployment's history, going by the records that are committed.
class RolloutLog {
 public:
  RolloutLog(const std::string& partition, const std::vector<core::DeploymentRecord>& stored);
  void Note(const core::Changes& changes);

 private:
  const std::string where_;
  std::unordered_map<std::string, core::RolloutEvent> last_lines_;  // By deployment.
};

}  // namespace muster::server
