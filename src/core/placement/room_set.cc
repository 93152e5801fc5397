#include "core/placement/room_set.h"

namespace muster::core {
namespace {

// The same in every process, as Abseil's hashes are not, since it decides ties.
std::uint64_t Mix(std::uint64_t value) {
  value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
  return (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
}

std::uint64_t DigestOfRest(const Room& room) {
  std::uint64_t digest = room.is_whole ? 1 : 0;
  // A sum, because it does not matter which card has what.
  for (const std::int64_t free : room.cards.free()) digest += Mix(free + 1);
  for (const auto& [name, amount] : room.free.named) {
    for (const char letter : name) digest = Mix(digest + letter);
    digest = Mix(digest + amount);
  }
  return digest;
}

// The weighted mean over the types that the worker has.
std::int32_t UseOf(const Resources& free, const Resources& capacity, const Quota& weights) {
  std::int64_t total = 0;
  for (const auto& [type, weight] : weights) total += AmountOf(capacity, type) > 0 ? weight : 0;
  std::int64_t use = 0;
  for (const auto& [type, weight] : weights) {
    const std::int64_t whole = AmountOf(capacity, type);
    if (whole > 0 && weight > 0)
      use += Scale(ShareOf(whole - AmountOf(free, type), whole), weight, total, kWholeShare);
  }
  return static_cast<std::int32_t>(std::min(use, kWholeShare));
}

}  // namespace

RoomKey RoomKey::Of(WorkerId worker, const Room& room, const Resources& capacity,
                    const std::optional<NodeSort>& sort) {
  const std::int32_t use = sort ? UseOf(room.free, capacity, sort->weights) : 0;
  return {.use = sort && sort->kind == NodeSort::Kind::kBinPacking ? -use : use,
          .gpu_reach = static_cast<std::int32_t>(room.cards.Reach()),
          .cpu_millis = room.free.cpu_millis,
          .memory_bytes = room.free.memory_bytes,
          .rest = DigestOfRest(room),
          .worker = worker};
}

}  // namespace muster::core
