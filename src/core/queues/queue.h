#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include <absl/container/btree_map.h>

#include "core/queues/leaf.h"

namespace muster::core {

enum class QueueId : std::uint64_t {};

// A queue's place among its siblings.
struct Standing {
  Precedence precedence;
  QueueId queue{};
  std::int32_t priority = 0;
  bool by_guarantee = false;

  auto operator<=>(const Standing&) const = default;
};

// What a queue has lost of its standing, for the rest of a Walk.
struct Demotion {
  bool ignores_guarantee = false;
  std::int32_t most_priority = std::numeric_limits<std::int32_t>::max();

  bool operator==(const Demotion&) const = default;
};

constexpr std::string_view kAnyone = "*";

// The limits of one queue for users, or for groups, and what each holds in its subtree.
struct Allowances {
  std::map<std::string, const Limit*, std::less<>> limits;
  std::map<std::string, Account, std::less<>> accounts;

  // Null if there is none.
  [[nodiscard]] const Limit* LimitOf(std::string_view name, std::string_view fallback) const;
};

// A node of the tree. All but its config is derived from the leaves below it.
struct Queue {
  QueueId id{};
  QueueConfig config;
  Queue* parent = nullptr;
  absl::btree_map<QueueId, Queue*> children;
  Leaf* leaf = nullptr;  // Only while it has work.
  int depth = 0;

  // By its own config, or that of any queue above it.
  bool draining = false;
  bool has_bounds = false;  // A maximum or a limit of any kind.
  bool has_limits = false;  // For users or groups.
  bool has_guarantee = false;
  bool has_rate = false;

  Quota guaranteed;  // Its own, or else the sum of its children's.
  std::int64_t weight_millis = 0;
  std::int64_t dynamic_weight_millis = 0;  // For a child made from its template.

  Load load;
  Allowances users;
  Allowances groups;
  Tally<ShapeId> shapes;  // How many lanes below it have each.

  // The children that have a task which their own maximum and rate allow.
  absl::btree_map<Standing, Queue*> order;
  Tally<std::int32_t> priorities;    // Of those.
  std::optional<Standing> standing;  // In its parent's order.
  Demotion demotion;
  bool stale = false;
  // Ties go by turns, which come round in proportion to weight.
  std::uint64_t turn = 0;
  std::uint64_t childrens_turn = 0;

  std::uint64_t walk = 0;  // The last to visit it,
  Standing cursor;         // which found nothing before this child.

  MonoTime next_start_at;  // By its rate.
  bool paused = false;
  std::optional<MonoTime> over_max_since;

  [[nodiscard]] const std::string& path() const { return config.path; }
  [[nodiscard]] const QueueSettings& settings() const { return config.settings; }
};

// A job is charged to one group at most: the first that has a limit, from its leaf upwards.
std::string_view ChargedGroup(const Queue& leaf, const Owner& owner);

// By its own rate, or by one above it.
bool IsPaused(const Queue& queue);

// The deepest queue that holds both.
const Queue& ForkOf(const Queue& one, const Queue& other);
// The child of `fork` that holds `queue`.
const Queue& BranchOf(const Queue& fork, const Queue& queue);

// A priority inside the queue, as its parent sees it.
std::int32_t Lift(const Queue& queue, std::int32_t priority);
// A priority inside the queue, as an ancestor sees it.
std::int32_t LiftTo(const Queue& ancestor, const Queue& queue, std::int32_t priority);

// How much of its guarantee the queue uses, in the types that a task asks for. Nothing if it is
// guaranteed none of them, or has all of one.
std::optional<std::int64_t> ShareOfGuarantee(const Queue& queue, const Resources& ask);

// Whether a task goes before one in another queue, or its own, by priority or by guarantee. That
// lasts, whereas shares even out as work ends.
bool Outranks(const Queue& queue, std::int32_t priority, const Resources& ask, const Queue& other,
              std::int32_t others_priority);

}  // namespace muster::core
