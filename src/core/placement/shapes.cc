#include "core/placement/shapes.h"

#include "base/ids.h"

namespace muster::core {

ShapeId Shapes::Acquire(const Shape& shape) {
  const auto [entry, is_new] = entries_.try_emplace(shape);
  if (is_new) {
    entry->second.id = TakeNext(next_id_);
    by_id_.emplace(entry->second.id, entry);
  }
  ++entry->second.uses;
  return entry->second.id;
}

void Shapes::Release(ShapeId id) {
  const auto entry = by_id_.at(id);
  if (--entry->second.uses > 0) return;
  by_id_.erase(id);
  entries_.erase(entry);
}

}  // namespace muster::core
