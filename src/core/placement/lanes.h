#pragma once

#include <optional>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/placement/shapes.h"
#include "core/queues/leaf.h"

namespace muster::core {

// Tasks in one lane are interchangeable for placement: if the first cannot be placed, none can.
struct LaneKey {
  LeafId leaf{};
  ShapeId shape{};

  auto operator<=>(const LaneKey&) const = default;
};

// A group that has ready tasks.
struct LaneEntry {
  Rank rank;
  TaskIndex group = 0;  // Its first task.

  auto operator<=>(const LaneEntry&) const = default;
};

// Only the heads of lanes compete, so no step's cost depends on the size of the backlog.
class Lanes {
 public:
  void Insert(LaneKey key, LaneEntry entry);
  void Erase(LaneKey key, LaneEntry entry);

  // The best head that ranks after `previous`, or the best of all.
  [[nodiscard]] std::optional<LaneEntry> NextHead(std::optional<LaneEntry> previous) const;

  bool operator==(const Lanes&) const = default;

 private:
  absl::btree_map<LaneKey, absl::btree_set<LaneEntry>> lanes_;
  absl::btree_set<LaneEntry> heads_;
};

}  // namespace muster::core
