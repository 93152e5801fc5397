#include "core/placement/lanes.h"

namespace muster::core {

void Lanes::Insert(LaneKey key, LaneEntry entry) {
  auto& lane = lanes_[key];
  if (lane.empty() || entry < *lane.begin()) {
    if (!lane.empty()) heads_.erase(*lane.begin());
    heads_.insert(entry);
  }
  lane.insert(entry);
}

void Lanes::Erase(LaneKey key, LaneEntry entry) {
  auto& lane = lanes_.at(key);
  lane.erase(entry);
  const bool was_head = heads_.erase(entry) > 0;
  if (lane.empty()) {
    lanes_.erase(key);
  } else if (was_head) {
    heads_.insert(*lane.begin());
  }
}

std::optional<LaneEntry> Lanes::NextHead(std::optional<LaneEntry> previous) const {
  const auto head = previous ? heads_.upper_bound(*previous) : heads_.begin();
  if (head == heads_.end()) return std::nullopt;
  return *head;
}

}  // namespace muster::core
