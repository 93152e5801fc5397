#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/records.h"
#include "core/rollouts/percent.h"

// The durable state of deployments. Wherever a version is named, empty means unversioned.
// The numbers of the enums are stored, and match the public API's.
namespace muster::core {

// Where the tasks that follow a deployment go.
struct Ramp {
  std::string current;
  std::optional<std::string> ramping;  // Never the same as `current`.
  Percent percent;                     // 0 if nothing is ramping.

  bool operator==(const Ramp&) const = default;
};

// Attempts that ran to their own end, and not those that Muster stopped.
struct Sample {
  std::int64_t attempts = 0;
  std::int64_t failures = 0;

  bool operator==(const Sample&) const = default;
};

constexpr std::int64_t kMillion = 1'000'000;

struct RolloutPlan {
  std::vector<Percent> steps;  // Above 0, and rising. After the last, the version is current.
  Duration every{0};           // The least time at each. Above 0.
  // By how much the canary's failure rate may exceed the current version's: 2 points.
  std::int64_t max_rise_millionths = 20'000;
  std::int64_t min_sample = 20;  // Attempts on the canary, before a step is judged. At least 1.

  bool operator==(const RolloutPlan&) const = default;
};

// A rollout that is under way. Its canary is the ramping version.
struct RolloutRecord {
  RolloutPlan plan;
  std::uint32_t step = 0;  // An index into the plan's.
  WallTime step_began_at;
  AttemptId first_attempt{};  // Earlier ones began before this step, and are no evidence.
  bool paused = false;        // It does not advance, but may still be withdrawn.

  bool operator==(const RolloutRecord&) const = default;
};

// A line of a deployment's history.
struct RolloutEvent {
  enum class Kind : std::uint8_t {
    kCurrent = 1,
    kRamp = 2,
    kStart = 3,
    kPause = 4,
    kResume = 5,
    kUndo = 6,
    kForget = 7,
    // Muster does the rest by itself.
    kAdvance = 8,
    kPromote = 9,
    kWithdraw = 10,
    kEvict = 11,
  };
  Kind kind = Kind::kCurrent;
  std::uint64_t revision = 0;  // Afterwards, as is the ramp.
  Ramp ramp;
  WallTime at;
  std::string user;      // Empty for Muster.
  std::string sentence;  // In lower case: "withdrew v2: 20 of 20 attempts failed, against ..."

  bool operator==(const RolloutEvent&) const = default;
};

struct DeploymentRecord {
  std::string name;
  std::uint64_t revision = 0;  // Rises with each change by an operator or a rollout.
  Ramp ramp;
  std::optional<std::string> previous;  // What was current, if the last change replaced that.
  std::optional<RolloutRecord> rollout;
  std::vector<RolloutEvent> history;  // Oldest first.

  bool operator==(const DeploymentRecord&) const = default;
};

// Apart from its deployment's record, since this one is written whenever an attempt ends. A
// deployment that has a record has one of these for its unversioned workers too.
struct VersionRecord {
  Target target;
  WallTime appeared_at;
  bool was_used = false;  // It has been routed to, or had work pinned to it.
  Sample lifetime;
  Duration ran{0};  // Summed over `lifetime`.
  Sample trial;     // In the present step of a rollout.

  bool operator==(const VersionRecord&) const = default;
};

}  // namespace muster::core
