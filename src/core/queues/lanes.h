#pragma once

#include <cstdint>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/placement/shapes.h"
#include "core/tally.h"

namespace muster::core {

enum class OwnerId : std::uint64_t {};
using Owners = Interned<Owner, OwnerId>;

enum class RouteId : std::uint64_t {};

// Tasks in one lane are interchangeable: if the first can find no room or no quota, none can.
struct LaneKey {
  // A ramp forks a lane. It then has no head, and a lane for each side competes in its place.
  enum class Part : std::uint8_t { kWhole, kForked, kSide };

  ShapeId shape{};
  RouteId route{};
  OwnerId owner{};
  bool job_is_active = false;  // It holds resources already, so no limit on jobs can stop it.
  // Time limits within a factor of two share one, so that short tasks can backfill past long ones.
  std::uint8_t time_class = 0;  // 0 for no limit.
  Part part = Part::kWhole;

  auto operator<=>(const LaneKey&) const = default;
};

// What decides between siblings, be they jobs or queues. The least goes first.
struct Precedence {
  std::int64_t major = 0;
  std::int64_t minor = 0;
  std::uint64_t turn = 0;

  static Precedence Of(std::int32_t priority, std::int64_t share, bool priority_first,
                       std::uint64_t turn) {
    const std::int64_t urgency = -std::int64_t{priority};
    return {.major = priority_first ? urgency : share,
            .minor = priority_first ? share : urgency,
            .turn = turn};
  }
  auto operator<=>(const Precedence&) const = default;
};

// A group that has ready tasks.
struct LaneEntry {
  Precedence precedence;
  JobId job{};
  TaskIndex task = 0;  // Its first, or in the lane of a side the next that goes there.
  std::int32_t priority = 0;

  auto operator<=>(const LaneEntry&) const = default;
};

// A leaf's ready queue. Only the heads of lanes compete, so no step's cost depends on the backlog.
class Lanes {
 public:
  using Lane = absl::btree_set<LaneEntry>;

  // Each returns whether that opened or closed a lane that has a head.
  bool Insert(const LaneKey& key, const LaneEntry& entry);
  bool Erase(const LaneKey& key, const LaneEntry& entry);

  // To file a lane under another key, or to drop that of a side, without visiting its entries.
  Lane Take(const LaneKey& key);
  void Put(const LaneKey& key, Lane lane);

  // Null if it is empty.
  [[nodiscard]] const Lane* Find(const LaneKey& key) const;
  [[nodiscard]] const absl::btree_map<LaneEntry, LaneKey>& heads() const { return heads_; }
  [[nodiscard]] const absl::btree_map<LaneKey, Lane>& all() const { return lanes_; }
  [[nodiscard]] const Tally<std::int32_t>& priorities() const { return priorities_; }
  [[nodiscard]] bool has_untimed() const { return untimed_ > 0; }
  bool operator==(const Lanes&) const = default;

 private:
  void CountEntry(const LaneKey& key, const LaneEntry& entry, int sign);

  absl::btree_map<LaneKey, Lane> lanes_;
  absl::btree_map<LaneEntry, LaneKey> heads_;
  Tally<std::int32_t> priorities_;
  std::int64_t untimed_ = 0;
};

}  // namespace muster::core
