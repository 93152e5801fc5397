#pragma once

#include <cstdint>
#include <optional>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/changes.h"
#include "core/jobs/job.h"
#include "core/tally.h"

namespace muster::core {

struct Attempt {
  JobId job{};
  ShapeId shape{};
  TaskIndex task = 0;
  std::int32_t priority = 0;
  AttemptStatus status;
  bool recalled = false;  // Asked for on the present stream, and not yet given back.
};
static_assert(sizeof(Attempt) == 32, "there is one for each task that a worker holds");

// The server's picture of a worker. The worker starts prefetched attempts in order as room comes
// free, and the server mirrors that when it hears what freed the room.
struct Worker {
  WorkerId id{};
  WorkerProfile profile;
  WorkerStatus status;

  absl::btree_map<AttemptId, Attempt> attempts;
  absl::btree_set<AttemptId> prefetched;  // Those with no slot.
  Tally<ShapeId> slotted_shapes;
  Tally<ShapeId> prefetched_shapes;
  std::uint32_t recalled = 0;  // Of `prefetched`.
  Resources free;
  Resources claimed;        // Of its room, present or coming, for tasks that have preempted others.
  bool is_counted = false;  // In the capacity of the tree.

  std::optional<SessionId> session;
  MonoTime heard_at;
  MonoTime lease_check_at;
  std::uint32_t prefetch_depth = 0;
  bool leaving = false;
  std::uint64_t former_incarnation = 0;
  // Another process that asked for this name, and when it first did.
  std::uint64_t rival_incarnation = 0;
  MonoTime rival_since;

  bool dirty = false;
  std::optional<Orders> orders;

  [[nodiscard]] Resources Unclaimed() const {
    Resources unclaimed = free;
    unclaimed -= claimed;
    return unclaimed;
  }
  [[nodiscard]] bool TakesWork() const { return session && !status.disabled && !leaving; }
};

}  // namespace muster::core
