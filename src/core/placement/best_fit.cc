// Choosing among the workers that have room.
#include <algorithm>

#include "core/placement/worker_index.h"

namespace muster::core {
namespace {

using Next = RoomSet::Next;
using Ranked = WorkerIndex::Ranked;
using Class = WorkerIndex::Class;

// Distinct rooms, for one task. Beyond these a better one is unlikely to be much better.
constexpr int kMostRoomsWeighed = 1024;
constexpr std::size_t kMostWeighedRemembered = 250'000;

// Calls `search` for each tier, and in it for each shelf that may be used, until it returns true.
void ForEachShelf(std::span<const Ranked> ranking, Access access, const auto& search) {
  for (auto first = ranking.begin(); first != ranking.end();) {
    const auto end = std::ranges::upper_bound(first, ranking.end(), first->tier, {}, &Ranked::tier);
    const std::span<const Ranked> tier(std::exchange(first, end), end);
    if ((access == Access::kHeldFirst && search(tier, &Class::held)) ||
        search(tier, &Class::open) || (access == Access::kHeldLast && search(tier, &Class::held)))
      return;
  }
}

}  // namespace

Room WorkerIndex::RoomAt(const RoomKey& key, Shelf shelf) const {
  const Worker& worker = *entries_.at(key.worker).worker;
  return shelf == &Class::held ? worker.UnclaimedRoom() : worker.OpenRoom();
}

std::optional<Seats> WorkerIndex::FindSeats(ShapeId shape, Access access) const {
  const Shape& wanted = shapes_[shape];
  if (wanted.resources.cpu_millis > unclaimed_cpu_millis_) return std::nullopt;
  if (!wanted.is_gang()) {
    const std::optional<Seat> seat = BestSeat(shape, access);
    return seat ? std::optional(Seats{*seat}) : std::nullopt;
  }
  // With no rule between the members, each offer seats at least one.
  const bool needs_all = wanted.rules != GangRules() || node_sort_;
  const std::size_t enough = needs_all ? entries_.size() : wanted.tasks();
  return SeatAll(shapes_, shape, [&](ShapeId member) { return OffersNow(member, access, enough); });
}

bool WorkerIndex::FitEqually(ShapeId task, WorkerId first, WorkerId other) const {
  const auto found = entries_.find(other);
  if (found == entries_.end()) return false;
  const Entry& ours = entries_.at(first);
  const Entry& theirs = found->second;
  RoomKey room = *theirs.open;
  room.worker = first;
  if (ours.held || theirs.held || ours.open != room) return false;
  const std::span<const Ranked> ranking = ClassesFor(task);
  const auto one = std::ranges::find(ranking, &ours.in_class->second, &Ranked::members);
  const auto two = std::ranges::find(ranking, &theirs.in_class->second, &Ranked::members);
  return two != ranking.end() && one->grade == two->grade &&
         one->kind->capacity == two->kind->capacity;
}

std::optional<Seat> WorkerIndex::BestSeat(ShapeId task, Access access) const {
  std::optional<Seat> seat;
  ForEachShelf(ClassesFor(task), access, [&](std::span<const Ranked> tier, Shelf shelf) {
    const bool has_gpus = !node_sort_ && tier.front().kind->capacity.gpu_millis > 0;
    seat = has_gpus ? LeastFragmenting(tier, shelf, task) : BestSeatIn(tier, shelf, task);
    return seat.has_value();
  });
  return seat;
}

std::optional<Seat> WorkerIndex::BestSeatIn(std::span<const Ranked> tier, Shelf shelf,
                                            ShapeId task) const {
  const Shape& shape = shapes_[task];
  const bool key_tells_all = shape.resources.named.empty() && !shape.constraints.exclusive;
  std::optional<RoomKey> best;
  int best_grade = 0;
  for (const Ranked& ranked : tier) {
    if (best && !node_sort_ && ranked.grade > best_grade) break;
    (ranked.members->*shelf).ForEachCovering(shape.resources, [&](const RoomKey& key) {
      if (!key_tells_all && !RoomAt(key, shelf).Fits(shape)) return Next::kOtherRoom;
      if (!best || std::tie(key.use, ranked.grade, key) < std::tie(best->use, best_grade, *best)) {
        best = key;
        best_grade = ranked.grade;
      }
      return Next::kNothing;
    });
  }
  if (!best) return std::nullopt;
  const bool takes_cards = shape.resources.gpu_millis > 0 || shape.constraints.exclusive;
  return Seat{.worker = best->worker,
              .shape = task,
              .cards = takes_cards ? RoomAt(*best, shelf).Take(shape) : 0};
}

std::optional<Seat> WorkerIndex::LeastFragmenting(std::span<const Ranked> tier, Shelf shelf,
                                                  ShapeId task) const {
  if (weighed_.size() > kMostWeighedRemembered) weighed_.clear();
  const Shape& shape = shapes_[task];
  std::optional<RoomKey> best;
  int best_grade = 0;
  GpuMix::Choice best_choice;
  int rooms_left = kMostRoomsWeighed;
  for (const Ranked& ranked : tier) {
    (ranked.members->*shelf).ForEachCovering(shape.resources, [&](const RoomKey& key) {
      const auto [known, is_new] =
          weighed_.try_emplace({ranked.members, key.cpu_millis, key.memory_bytes, key.rest, task});
      if (is_new) known->second = mix_.Weigh(*ranked.kind, RoomAt(key, shelf), shape);
      const std::optional<GpuMix::Choice>& choice = known->second;
      if (!choice) return Next::kOtherRoom;
      if (!best || std::tie(choice->loss, ranked.grade, key) <
                       std::tie(best_choice.loss, best_grade, *best)) {
        best = key;
        best_grade = ranked.grade;
        best_choice = *choice;
      }
      return --rooms_left > 0 ? Next::kOtherRoom : Next::kNothing;
    });
    if (rooms_left == 0) break;
  }
  if (!best) return std::nullopt;
  Room room = RoomAt(*best, shelf);
  // Of the cards that have at least this much, the fullest has exactly this much.
  const CardSet cards =
      best_choice.card_free > 0 ? room.cards.Choose(best_choice.card_free) : room.Take(shape);
  return Seat{.worker = best->worker, .shape = task, .cards = cards};
}

// A grant can cross with the start of a prefetched task and lose its room. That would leave a gang
// half started, so its members go only where nothing is prefetched.
std::vector<Offer> WorkerIndex::OffersNow(ShapeId member, Access access, std::size_t enough) const {
  const Shape& shape = shapes_[member];
  std::vector<Offer> offers;
  ForEachShelf(ClassesFor(member), access, [&](std::span<const Ranked> tier, Shelf shelf) {
    std::vector<RoomKey> keys;
    for (const Ranked& ranked : tier) {
      if (offers.size() + keys.size() >= enough) break;
      (ranked.members->*shelf).ForEachCovering(shape.resources, [&](const RoomKey& key) {
        const Worker& worker = *entries_.at(key.worker).worker;
        const bool is_on_both = worker.hold && access != Access::kOpenOnly;
        if (!worker.prefetched.empty() || (is_on_both && shelf == &Class::open))
          return Next::kWorker;
        if (!RoomAt(key, shelf).Fits(shape)) return Next::kOtherRoom;
        keys.push_back(key);
        return offers.size() + keys.size() < enough ? Next::kWorker : Next::kNothing;
      });
    }
    if (node_sort_) std::ranges::stable_sort(keys, {}, &RoomKey::use);
    for (const RoomKey& key : keys)
      offers.push_back({.worker = entries_.at(key.worker).worker, .room = RoomAt(key, shelf)});
    return offers.size() >= enough;
  });
  return offers;
}

}  // namespace muster::core
