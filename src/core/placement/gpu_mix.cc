#include "core/placement/gpu_mix.h"

#include <algorithm>

#include "core/queues/quota.h"

namespace muster::core {
namespace {

constexpr std::size_t kTypicalShapes = 64;
// So that one sweep does not drown out everybody else.
constexpr std::uint32_t kMostWeightOfAJob = 64;
// At this total the counts are halved, and the past fades.
constexpr std::int64_t kMostRemembered = 16'384;

// What tasks of this shape could use of the GPUs: once going by the cards alone, if one task fits,
// and once more as far as the CPU and memory would feed them.
std::int64_t UsableBy(const Resources& need, const Room& room) {
  if (!room.free.Covers(need)) return 0;
  std::int64_t usable = 0;
  for (const std::int64_t free : room.cards.free()) {
    if (free >= std::min(need.gpu_millis, kWholeGpu)) usable += free;
  }
  if (usable < need.gpu_millis) return 0;
  std::int64_t fed = usable;
  if (need.cpu_millis > 0) fed = Scale(room.free.cpu_millis, need.gpu_millis, need.cpu_millis, fed);
  if (need.memory_bytes > 0)
    fed = Scale(room.free.memory_bytes, need.gpu_millis, need.memory_bytes, fed);
  return usable + fed;
}

}  // namespace

bool GpuMix::Observe(const Policy& task, std::uint32_t count) {
  if (task.resources.gpu_millis == 0) return false;
  const std::int64_t weight = std::min(count, kMostWeightOfAJob);
  seen_[ShapeOf(task)] += weight;
  total_ += weight;
  if (total_ < next_revision_) return false;
  Revise();
  return true;
}

void GpuMix::Revise() {
  if (total_ >= kMostRemembered) {
    total_ = 0;
    for (auto& [shape, weight] : seen_) total_ += weight /= 2;
    std::erase_if(seen_, [](const auto& entry) { return entry.second == 0; });
  }
  next_revision_ = total_ + (total_ / 4) + 1;
  typical_.clear();
  for (const auto& [shape, weight] : seen_) typical_.push_back({.shape = shape, .weight = weight});
  std::ranges::stable_sort(typical_, std::greater(), &Typical::weight);
  typical_.resize(std::min(typical_.size(), kTypicalShapes));
}

std::optional<GpuMix::Choice> GpuMix::Weigh(const WorkerKind& kind, const Room& room,
                                            const Shape& task) const {
  if (!room.Fits(task)) return std::nullopt;
  std::vector<const Typical*> suited;
  for (const Typical& typical : typical_) {
    if (room.free.Covers(typical.shape.resources) && !FindMismatchOfMachine(kind, typical.shape))
      suited.push_back(&typical);
  }
  const auto worth = [&](const Room& left) {
    std::int64_t sum = 0;
    for (const Typical* typical : suited)
      sum += typical->weight * UsableBy(typical->shape.resources, left);
    return sum;
  };

  const std::int64_t before = worth(room);
  const std::int64_t part = task.resources.gpu_millis;
  if (part == 0 || part >= kWholeGpu || task.constraints.exclusive) {
    Room after = room;
    after.Take(task);
    return Choice{.loss = before - worth(after)};
  }
  std::optional<Choice> best;
  const auto& cards = room.cards.free();
  for (auto card = cards.begin(); card != cards.end(); ++card) {
    if (*card < part || std::find(cards.begin(), card, *card) != card) continue;
    Room after = room;
    after.free -= task.resources;
    after.cards.Add(CardSet{1} << (card - cards.begin()), part, -1);
    const Choice choice{.loss = before - worth(after), .card_free = *card};
    if (!best || std::pair(choice.loss, choice.card_free) < std::pair(best->loss, best->card_free))
      best = choice;
  }
  return best;
}

}  // namespace muster::core
