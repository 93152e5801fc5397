#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "core/rollouts/commands.h"

// What each change makes of a deployment's record. Whether it is safe is not decided here.
namespace muster::core {

struct Edit {
  DeploymentRecord next;
  std::string sentence;  // For its history.
};

// When a step begins.
struct Moment {
  WallTime time;
  AttemptId next_attempt{};
};

// Nothing if the record is already as the change would leave it. Not for kForget.
Result<std::optional<Edit>> Apply(DeploymentRecord record, const RolloutChange& change, Moment now);

// For a rollout under way: its next step, or after the last its promotion.
Edit Advance(DeploymentRecord record, const std::string& why, Moment now);
Edit Withdraw(DeploymentRecord record, const std::string& why);

// "v2", or "unversioned"
std::string NameOf(const std::string& version);

}  // namespace muster::core
