#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/rollouts/records.h"

// What a core is asked about deployments, and what it answers.
namespace muster::core {

struct RolloutChange {
  RolloutEvent::Kind kind = RolloutEvent::Kind::kCurrent;  // Up to kForget.
  Target target;     // Pause, resume and undo use only its deployment. Forget needs a version.
  Percent percent;   // For a ramp. Unversioned at 0 ends the ramp.
  RolloutPlan plan;  // For a start.
  // Refuse if the deployment's is another, unless there is nothing to change.
  std::optional<std::uint64_t> revision;
  bool force = false;  // Overrides the guards that can safely be.
  std::string user;
};

enum class VersionStatus : std::uint8_t {
  kInactive = 1,
  kRamping = 2,
  kCurrent = 3,
  kDraining = 4,  // It is not routed to, but has pinned jobs or its workers hold tasks.
  kDrained = 5,
};

struct VersionView {
  VersionRecord record;
  VersionStatus status = VersionStatus::kInactive;
  std::int64_t workers = 0;  // That are not lost.
  std::int64_t running = 0;  // Attempts that have a slot.
  std::int64_t backlog = 0;  // Ready or prefetched. Past 10,000, a ramp's split is an estimate.
  std::int64_t pinned_jobs = 0;
};

struct DeploymentView {
  DeploymentRecord record;
  std::vector<VersionView> versions;  // Oldest first.
  VersionView unversioned;
  std::string waiting_for;  // What keeps a rollout at its step, in lower case: "another 40s".
};

struct RolloutResult {
  DeploymentView deployment;
  bool changed = false;  // If so, the last line of its history says how.
  std::string warning;
};

}  // namespace muster::core
