#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "core/queues/tree.h"

namespace muster::core {

// Offers ready tasks, the most deserving first, passing over those that lack room or quota. While
// it lasts neither may grow, so what it has passed over stays passed.
class Walk {
 public:
  // Its last call before Next returns is about the task that is offered.
  using HasRoom = std::function<bool(ShapeId)>;

  struct Offer {
    Queue* leaf = nullptr;
    LaneEntry entry;
    ShapeId shape{};
  };

  Walk(Tree& tree, const Shapes& shapes, HasRoom has_room)
      : tree_(tree), shapes_(shapes), has_room_(std::move(has_room)), number_(tree.BeginWalk()) {}

  Walk(const Walk&) = delete;
  Walk& operator=(const Walk&) = delete;
  ~Walk();

  // It offers the same again, unless that task has since been granted, skipped, or lost its room.
  std::optional<Offer> Next();
  // Passes over the task that was last offered, and the rest of its lane.
  void Skip();

 private:
  std::optional<Offer> Search(Queue& queue);
  // Returns whether the order has changed, so that the offer may no longer be the best.
  bool Demote(const Offer& offer);
  bool CanTake(const Queue& queue, ShapeId shape);

  Tree& tree_;
  const Shapes& shapes_;
  const HasRoom has_room_;
  const std::uint64_t number_;
  absl::flat_hash_set<ShapeId> without_room_;
  std::vector<Queue*> demoted_;
  Leaf* offering_ = nullptr;
};

}  // namespace muster::core
