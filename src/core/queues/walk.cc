#include "core/queues/walk.h"

#include <algorithm>

namespace muster::core {

Walk::~Walk() {
  for (Queue* queue : demoted_) tree_.SetDemoted(*queue, false);
}

std::optional<LaneEntry> Walk::Next() {
  while (true) {
    tree_.Refresh();
    const std::optional<Offer> offer = tree_.root().paused ? std::nullopt : Search(tree_.root());
    if (!offer) return std::nullopt;
    // A queue that is owed GPUs must not lead with a task that wants only CPUs.
    const std::size_t demotions = demoted_.size();
    for (Queue* queue = offer->leaf; queue->parent != nullptr; queue = queue->parent) {
      if (!queue->standing->by_guarantee ||
          ShareOfGuarantee(*queue, shapes_[offer->shape].resources))
        continue;
      tree_.SetDemoted(*queue, true);
      demoted_.push_back(queue);
    }
    offering_ = offer->leaf->leaf;
    if (demoted_.size() == demotions) return offer->entry;
  }
}

void Walk::Skip() { ++offering_->cursor.group; }

bool Walk::CanTake(const Queue& queue, ShapeId shape) {
  if (without_room_.contains(shape)) return false;
  if (queue.has_bounds && !Tree::MaxAllows(queue, shapes_[shape].resources)) return false;
  if (has_room_(shape)) return true;
  without_room_.insert(shape);
  return false;
}

std::optional<Walk::Offer> Walk::Search(Queue& queue) {
  const bool is_first_visit = std::exchange(queue.walk, number_) != number_;
  if (Leaf* leaf = queue.leaf) {
    const auto& heads = leaf->lanes.heads();
    for (auto head = is_first_visit ? heads.begin() : heads.lower_bound(leaf->cursor);
         head != heads.end(); ++head) {
      leaf->cursor = head->first;
      if (CanTake(queue, head->second.shape) && tree_.LimitsAllow(queue, head->second))
        return Offer{.leaf = &queue, .entry = head->first, .shape = head->second.shape};
    }
    return std::nullopt;
  }
  for (auto child = is_first_visit ? queue.order.begin() : queue.order.lower_bound(queue.cursor);
       child != queue.order.end(); ++child) {
    queue.cursor = child->first;
    if (std::optional<Offer> offer = Search(*child->second)) return offer;
    // When the pool or this queue is full, the other children need not be asked.
    if (std::ranges::none_of(queue.shapes,
                             [&](const auto& entry) { return CanTake(queue, entry.first); }))
      break;
  }
  return std::nullopt;
}

}  // namespace muster::core
