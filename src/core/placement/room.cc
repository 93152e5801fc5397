#include "core/placement/room.h"

#include <algorithm>

namespace muster::core {

std::int64_t Cards::Reach() const {
  const std::int64_t whole = std::ranges::count(free_, kWholeGpu);
  return whole > 0 || free_.empty() ? whole * kWholeGpu : std::ranges::max(free_);
}

CardSet Cards::Choose(std::int64_t gpu_millis) const {
  CardSet chosen = 0;
  if (gpu_millis > 0 && gpu_millis < kWholeGpu) {
    const auto fullest = std::ranges::min_element(
        free_, {}, [&](std::int64_t free) { return std::pair(free < gpu_millis, free); });
    return CardSet{1} << (fullest - free_.begin());
  }
  for (std::size_t card = 0; card < free_.size() && gpu_millis > 0; ++card) {
    if (free_[card] < kWholeGpu) continue;
    chosen |= CardSet{1} << card;
    gpu_millis -= kWholeGpu;
  }
  return chosen;
}

void Cards::Add(CardSet cards, std::int64_t gpu_millis, int sign) {
  if (cards == 0) return;
  const std::int64_t change = sign * std::min(gpu_millis, kWholeGpu);
  for (std::size_t card = 0; card < free_.size(); ++card) {
    if ((cards >> card & 1) != 0) free_[card] = static_cast<std::int16_t>(free_[card] + change);
  }
}

bool Room::Fits(const Shape& task) const {
  return free.Covers(task.resources) && (is_whole || !task.constraints.exclusive) &&
         (task.resources.gpu_millis == 0 || cards.Reach() >= task.resources.gpu_millis);
}

CardSet Room::Take(const Shape& task) {
  const Resources taken = task.constraints.exclusive ? free : task.resources;
  const CardSet chosen = cards.Choose(taken.gpu_millis);
  cards.Add(chosen, taken.gpu_millis, -1);
  free -= taken;
  is_whole = false;
  return chosen;
}

void Room::Release(const Resources& resources, CardSet held) {
  free += resources;
  cards.Add(held, resources.gpu_millis, +1);
}

}  // namespace muster::core
