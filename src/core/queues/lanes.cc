#include "core/queues/lanes.h"

namespace muster::core {

bool Lanes::Insert(const LaneKey& key, const LaneEntry& entry) {
  Count(priorities_, entry.priority, +1);
  if (key.time_class == 0) ++untimed_;
  Lane& lane = lanes_[key];
  if (lane.empty() || entry < *lane.begin()) {
    if (!lane.empty()) heads_.erase(*lane.begin());
    heads_.emplace(entry, key);
  }
  lane.insert(entry);
  return lane.size() == 1;
}

bool Lanes::Erase(const LaneKey& key, const LaneEntry& entry) {
  Count(priorities_, entry.priority, -1);
  if (key.time_class == 0) --untimed_;
  Lane& lane = lanes_.at(key);
  lane.erase(entry);
  const bool was_head = heads_.erase(entry) > 0;
  if (lane.empty()) return lanes_.erase(key) > 0;
  if (was_head) heads_.emplace(*lane.begin(), key);
  return false;
}

}  // namespace muster::core
