#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fleets/commands.h"
#include "core/fleets/sizing.h"
#include "core/workers/nodes.h"

namespace muster::core {

// A member in memory.
struct Enrolled {
  MemberRecord record;
  std::optional<WorkerId> worker;  // Once it is up.
  Node* node = nullptr;            // Until then, if it is known. The roster counts it afterwards.
  std::string fault;               // If it is broken, how.
  bool found_no_room = false;
  MonoTime idle_since = MonoTime::max();
};

// The part of a fleet that serves one version. Most fleets have one; during a rollout, one that has
// been given a new version has the old too.
struct Line {
  TemplateId made_from{};  // The newest of that version.
  WorkerKind kind;
  Damper damper;
  // When a task last waited for it, or was granted to it after it had become old.
  std::optional<MonoTime> wanted_at;
  bool is_failing = false;

  // As of the last pass.
  std::int64_t live = 0;  // Starting, idle or busy.
  std::int64_t starting = 0;
  std::int64_t busy = 0;
};

struct Fleet {
  FleetRecord record;
  std::map<std::string, Enrolled> members;
  std::map<Target, Line> lines;
  FleetDemand demand;          // As of the last pass.
  AttemptId surveyed_below{};  // Grants from here on are news.
  // The load at which a node had no room for a gathering member, and when.
  std::optional<std::int64_t> full_at;
  MonoTime found_full_at;

  [[nodiscard]] const Template& newest() const {
    return record.templates.rbegin()->second.made_from;
  }
  [[nodiscard]] const Template& TemplateOf(TemplateId id) const {
    return record.templates.at(id).made_from;
  }
  Line& LineOf(const Enrolled& member) {
    return lines.at(TemplateOf(member.record.made_from).worker.target);
  }
  void SetFailing(bool is_failing) {
    for (auto& [target, line] : lines) line.is_failing = is_failing;
  }
  [[nodiscard]] std::int64_t DesiredOf(const Line& line) const {
    return record.templates.at(line.made_from).desired;
  }
  [[nodiscard]] std::int64_t desired() const {
    std::int64_t sum = 0;
    for (const auto& [target, line] : lines) sum += DesiredOf(line);
    return sum;
  }
  [[nodiscard]] bool autoscales() const {
    return record.policy.autoscale && !record.size_by_hand && !record.is_deleted;
  }
  // Its size, unless it autoscales.
  [[nodiscard]] std::int64_t most() const {
    if (autoscales()) return record.policy.autoscale->max;
    return record.is_deleted ? 0 : record.size_by_hand.value_or(record.policy.size);
  }
};

}  // namespace muster::core
