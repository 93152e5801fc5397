#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/fleets/records.h"

// What a core is asked about fleets, and what it answers.
namespace muster::core {

// A fleet file.
struct FleetSpec {
  std::string name;
  FleetPolicy policy;
  Template made_from;
};

// What a provider has done or seen. It may be late or repeated.
struct ProviderReport {
  enum class Kind : std::uint8_t {
    kStarted,  // Repeat it with the node, when that is learned.
    kBroken,   // It could not be started, or is gone. Its tasks are lost, and it is to be stopped.
    kNoRoom,   // On the node that a gathering member was to have. It is to be stopped.
    kStopped,  // Nothing of it is left. Only for a member that is stopping.
    kTrouble,  // Something to show to people, which changes nothing else.
  };
  Kind kind = Kind::kStarted;
  std::string member;
  std::string node;
  std::string message;  // In lower case, and with no subject: "exited with code 1: ..."
};

struct MemberView {
  MemberRecord record;
  bool holds_tasks = false;
};

// fleets.proto explains these.
struct FleetDemand {
  std::int64_t workers = 0;
  std::int64_t waiting_tasks = 0;
  std::int64_t unserved_tasks = 0;
};

struct FleetView {
  FleetRecord record;
  std::int64_t desired = 0;
  FleetDemand demand;
  // Each member is in one of the next five.
  std::int64_t starting = 0;
  std::int64_t idle = 0;
  std::int64_t busy = 0;      // Or disabled by an operator.
  std::int64_t draining = 0;  // It leaves when its tasks end.
  std::int64_t stopping = 0;
  std::int64_t outdated = 0;  // Of an earlier template, and not stopping.
  std::int64_t nodes = 0;
  std::optional<WallTime> next_start_at;  // While it is backing off.
  std::vector<MemberView> members;        // If they were asked for. In order of name.
};

}  // namespace muster::core
