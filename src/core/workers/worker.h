#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>

#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>

#include "core/changes.h"
#include "core/commands.h"
#include "core/jobs/job.h"
#include "core/placement/room.h"
#include "core/placement/worker_kind.h"
#include "core/rising_map.h"
#include "core/tally.h"

namespace muster::core {

struct Attempt {
  JobId job{};
  ShapeId shape{};  // With what it takes from its worker, which is all if it is exclusive.
  TaskIndex task = 0;
  std::int32_t priority = 0;
  AttemptStatus status;
  bool recalled = false;  // Asked for on the present stream, and not yet given back.
  bool in_gang = false;
  CardSet cards = 0;
  WallTime since;
  Duration time_limit{0};

  // When its room must be free again, as far as can be known.
  [[nodiscard]] WallTime EndsBy() const {
    if (status.stop != StopCause::kNone) return WallTime::min();
    return time_limit > Duration(0) ? since + time_limit : WallTime::max();
  }
};
static_assert(sizeof(Attempt) == 56, "there is one for each task that a worker holds");

// A worker's part in the reservation.
struct Hold {
  Resources need;
  WallTime by;
  Resources kept_free;  // Of the need, what will not surely come free by then.
};

struct Node;

constexpr std::size_t kNoOrders = std::numeric_limits<std::size_t>::max();

// The server's picture of a worker. The worker starts prefetched attempts in order as room comes
// free, and the server mirrors that when it hears what freed the room.
struct Worker {
  // What every message and grant touches comes first, to share cache lines.
  WorkerId id{};
  RisingMap<AttemptId, Attempt> attempts;
  absl::btree_set<AttemptId> prefetched;  // Those with no slot.
  std::uint32_t recalled = 0;             // Of `prefetched`.
  std::uint32_t started = 0;              // Of `attempts`.
  Resources free;
  Cards cards;        // An attempt keeps its cards even if it loses its slot.
  Resources claimed;  // Of its room, present or coming, for tasks that have preempted others.
  std::unique_ptr<Hold> hold;
  std::int64_t PoolView::* counted_as = nullptr;
  AttemptId last_granted{};

  std::optional<SessionId> session;
  MonoTime heard_at;
  std::uint32_t prefetch_depth = 0;
  bool leaving = false;
  bool is_cordoned = false;
  bool is_counted = false;       // In the capacity of the tree.
  bool loss_is_counted = false;  // Against its version: once, however many tasks it held.
  bool is_in_fleet = false;
  bool is_awaited = false;  // It was stored, and has neither come back nor been given up.
  bool dirty = false;
  WorkerStatus status;
  Shared<WorkerProfile> profile;
  std::size_t orders = kNoOrders;  // Its place among those of the batch.

  Tally<ShapeId> prefetched_shapes;
  Node* node = nullptr;  // While it is counted.
  // What that has of it.
  std::int64_t used_on_node = 0;
  bool has_room_on_node = false;
  MonoTime lease_check_at;
  std::uint64_t former_incarnation = 0;
  // Another process that asked for this name, and when it first did.
  std::uint64_t rival_incarnation = 0;
  MonoTime rival_since;
  WorkerKind kind;

  void WarmUp() const { Warm(this, sizeof(Worker) - sizeof(WorkerKind)); }
  [[nodiscard]] bool IsClosed() const {
    return status.disabled || status.retiring || is_cordoned || leaving;
  }
  [[nodiscard]] bool TakesWork() const { return session && !IsClosed(); }

  // Claims and holds name no cards, so one that needs any GPU keeps them all.
  [[nodiscard]] Room FreeRoom() const {
    return {.free = free, .cards = cards, .is_whole = attempts.empty()};
  }
  [[nodiscard]] Room UnclaimedRoom() const {
    return claimed == Resources() ? FreeRoom() : Less(FreeRoom(), claimed);
  }
  // For any task at all.
  [[nodiscard]] Room OpenRoom() const {
    if (!hold) return UnclaimedRoom();
    Room room = Less(UnclaimedRoom(), hold->kept_free);
    if (hold->need.gpu_millis > 0) room.cards = {};
    return room;
  }

 private:
  static Room Less(const Room& room, const Resources& kept) {
    // Keeping more of a type than is free must not bar the tasks that need none of it.
    Room less{.free = Beyond(kept, Beyond(room.free, Resources())),
              .cards = kept.gpu_millis > 0 ? Cards() : room.cards};
    less.free += room.free;
    less.free -= kept;
    return less;
  }
};

// Where one task is to run.
struct Seat {
  WorkerId worker{};
  ShapeId shape{};
  CardSet cards = 0;
};
using Seats = absl::InlinedVector<Seat, 1>;  // For a gang, by rank.

}  // namespace muster::core
