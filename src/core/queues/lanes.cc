#include "core/queues/lanes.h"

namespace muster::core {

using Part = LaneKey::Part;

void Lanes::CountEntry(const LaneKey& key, const LaneEntry& entry, int sign) {
  if (key.part == Part::kSide) return;
  Count(priorities_, entry.priority, sign);
  if (key.time_class == 0) untimed_ += sign;
}

bool Lanes::Insert(const LaneKey& key, const LaneEntry& entry) {
  CountEntry(key, entry, +1);
  Lane& lane = lanes_[key];
  const bool has_head = key.part != Part::kForked;
  if (has_head && (lane.empty() || entry < *lane.begin())) {
    if (!lane.empty()) heads_.erase(*lane.begin());
    heads_.emplace(entry, key);
  }
  lane.insert(entry);
  return has_head && lane.size() == 1;
}

bool Lanes::Erase(const LaneKey& key, const LaneEntry& entry) {
  CountEntry(key, entry, -1);
  Lane& lane = lanes_.at(key);
  lane.erase(entry);
  const bool was_head = key.part != Part::kForked && heads_.erase(entry) > 0;
  if (lane.empty()) {
    lanes_.erase(key);
    return was_head;
  }
  if (was_head) heads_.emplace(*lane.begin(), key);
  return false;
}

Lanes::Lane Lanes::Take(const LaneKey& key) {
  Lane lane = std::move(lanes_.extract(key).mapped());
  if (key.part != Part::kForked) heads_.erase(*lane.begin());
  return lane;
}

void Lanes::Put(const LaneKey& key, Lane lane) {
  if (key.part != Part::kForked) heads_.emplace(*lane.begin(), key);
  lanes_.emplace(key, std::move(lane));
}

const Lanes::Lane* Lanes::Find(const LaneKey& key) const {
  const auto entry = lanes_.find(key);
  return entry == lanes_.end() ? nullptr : &entry->second;
}

}  // namespace muster::core
