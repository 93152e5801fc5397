#include "core/queues/walk.h"

#include <algorithm>

namespace muster::core {

Walk::~Walk() {
  for (Queue* queue : demoted_) tree_.Demote(*queue, {});
}

std::optional<Walk::Offer> Walk::Next() {
  while (true) {
    tree_.Refresh();
    const std::optional<Offer> offer = tree_.root().paused ? std::nullopt : Search(tree_.root());
    if (!offer) return std::nullopt;
    offering_ = offer->leaf->leaf;
    if (!Demote(*offer)) return offer;
  }
}

// A queue leads by a guarantee or a priority only with the tasks that earn it. One that is owed
// GPUs must not lead with a task that wants only CPUs, nor one whose urgent task is blocked with
// the rest of its work.
bool Walk::Demote(const Offer& offer) {
  std::int32_t priority = offer.entry.priority;
  for (Queue* queue = offer.leaf; queue->parent != nullptr; queue = queue->parent) {
    Demotion demotion = queue->demotion;
    priority =
        queue->settings().priority_first ? Lift(*queue, priority) : queue->standing->priority;
    if (priority < queue->standing->priority) demotion.most_priority = priority;
    if (queue->standing->by_guarantee && !ShareOfGuarantee(*queue, shapes_[offer.shape].resources))
      demotion.ignores_guarantee = true;
    if (demotion == queue->demotion) continue;
    tree_.Demote(*queue, demotion);
    demoted_.push_back(queue);
    return true;
  }
  return false;
}

void Walk::Skip() { ++offering_->cursor.task; }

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
