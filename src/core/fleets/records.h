#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "core/records.h"

// The durable state of fleets. The numbers of the enums are stored, and match the public API's.
namespace muster::core {

enum class Scheduling : std::uint8_t { kPacked = 1, kDistributed = 2 };

// A number of workers, or a percentage of a fleet's size.
struct Amount {
  std::int64_t value = 0;
  bool is_percent = false;

  bool operator==(const Amount&) const = default;
};

struct Autoscale {
  std::int64_t min = 0;
  std::int64_t max = 1;
  // Of the workers that are left when every waiting task has one. Percentages are below 100.
  Amount min_idle;
  Amount max_idle;  // Where it comes to less than `min_idle`, that counts.

  bool operator==(const Autoscale&) const = default;
};

// All that a worker is made from. A change to any of it replaces the fleet's workers.
struct Template {
  // What its hello will say, but for its name, node, address and fleet. Memory 0 is its machine's.
  WorkerProfile worker;
  bool can_choose_node = false;  // Its provider can.
  bool has_one_node = false;     // Its provider starts every worker on the same machine.
  std::string settings;  // The provider's, and the worker's others. The core only compares them.

  bool operator==(const Template&) const = default;
};

// What a fleet file says, besides the template.
struct FleetPolicy {
  Scheduling scheduling = Scheduling::kPacked;
  std::int64_t size = 0;  // Unless it autoscales.
  std::optional<Autoscale> autoscale;
  // How long workers go unneeded before they are retired, or idle before they are gathered.
  Duration cooldown = std::chrono::seconds(30);
  Amount max_surge{.value = 25, .is_percent = true};  // Not both 0.
  Amount max_unavailable{.value = 25, .is_percent = true};
  Duration start_timeout = std::chrono::minutes(10);

  bool operator==(const FleetPolicy&) const = default;
};

enum class TemplateId : std::uint64_t {};  // Within its fleet, from 1.

struct TemplateRecord {
  Template made_from;
  std::optional<WorkerProfile> seen;  // What a worker of it turned out to offer.
  // How many workers its version is to have. It is 0 unless it is the newest of that version.
  std::int64_t desired = 0;

  bool operator==(const TemplateRecord&) const = default;
};

struct FleetRecord {
  std::string name;
  FleetPolicy policy;
  // The last is the file's. An earlier one stays while it has members, or its version may get work.
  std::map<TemplateId, TemplateRecord> templates;
  std::optional<std::int64_t> size_by_hand;  // Overrides the policy until a file is applied.
  bool is_deleted = false;                   // The record goes with its last member.

  std::string reason;  // For the last scaling decision, in lower case.
  WallTime scaled_at;
  std::uint32_t failures = 0;  // Rounds of starts in a row that came to nothing.
  WallTime failed_at;
  std::string problem;  // With the last worker that broke, until one has proved healthy.

  bool operator==(const FleetRecord&) const = default;
};

enum class MemberPhase : std::uint8_t {
  kOrdered = 1,   // Its provider is to start it. After a crash, it may have done so already.
  kStarting = 2,  // Its provider has.
  kUp = 3,        // It has connected.
  kStopping = 4,  // It holds no task and can get none. Its provider is to stop it.
};

// A worker that a fleet has ordered, from before its provider hears of it until it is gone.
struct MemberRecord {
  std::string name;  // The fleet's, a hyphen, and up to 7 digits or letters. It is not used again.
  std::string fleet;
  TemplateId made_from{};
  MemberPhase phase = MemberPhase::kOrdered;
  WallTime ordered_at;
  std::string node;  // Empty until it is known.
  // It is to take the place of a stray, so it must start on `node` or not at all.
  bool is_gathering = false;

  bool operator==(const MemberRecord&) const = default;
};

}  // namespace muster::core
