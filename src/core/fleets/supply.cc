#include "core/fleets/supply.h"

#include <algorithm>

namespace muster::core {
namespace {

// Whether the chosen supplies at their largest, with the other workers on that side of the gang's
// rules, have seats for these members.
bool HasSeats(const Shape::Members& members, const Shape& member, const GangRules& rules,
              const std::vector<const Supply*>& chosen, const WorkerIndex& index) {
  std::int64_t seats = 0;
  const auto add = [&](const WorkerKind& kind, std::int64_t workers) {
    if (Suits(kind, member) && SideOf(kind, rules) == SideOf(*chosen.front()->kind, rules))
      seats += workers * SeatsOn(kind, member, rules.spread ? 1 : members.count);
  };
  for (const Supply* supply : chosen)
    add(*supply->kind, rules.spread && supply->has_one_node ? 1 : supply->most);
  for (const WorkerIndex::Ranked& ranked : index.ClassesFor(members.shape)) {
    if (ranked.kind->fleet.empty()) add(*ranked.kind, ranked.members->open.size());
  }
  return seats >= members.count;
}

bool IsBetter(const Supply& one, const Supply& other, const Shape& task) {
  const auto standing = [&](const Supply& supply) {
    return std::tuple(supply.is_failing, !supply.is_fixed,
                      TierOf(*supply.kind, task, /*spares_gpus=*/true));
  };
  if (standing(one) != standing(other)) return standing(one) < standing(other);
  return FitsBetter(*one.kind, *other.kind, task);
}

}  // namespace

std::int64_t SeatsOn(const WorkerKind& kind, const Shape& task, std::int64_t enough) {
  std::int64_t seats = 0;
  for (Room room = Room::Whole(kind.capacity); seats < enough && room.Fits(task); ++seats)
    room.Take(task);
  return seats;
}

std::vector<std::size_t> SuppliesFor(ShapeId shape, std::span<const Supply> supplies,
                                     const Shapes& shapes, const WorkerIndex& index) {
  if (supplies.empty()) return {};
  const GangRules& rules = shapes[shape].rules;
  const std::vector<Shape::Members> all = MembersOf(shapes, shape);
  std::vector<const Supply*> suiting;
  for (const Supply& supply : supplies) {
    const auto suits = [&](const Shape::Members& some) {
      return Suits(*supply.kind, shapes[some.shape]);
    };
    if (supply.most > 0 && SideOf(*supply.kind, rules) && std::ranges::any_of(all, suits))
      suiting.push_back(&supply);
  }
  std::ranges::stable_sort(suiting, [&](const Supply* one, const Supply* other) {
    return IsBetter(*one, *other, shapes[all.front().shape]);
  });
  // A gang with --same goes to the best side that can hold it whole.
  while (!suiting.empty()) {
    const auto side = SideOf(*suiting.front()->kind, rules);
    const auto others = std::ranges::stable_partition(
        suiting, [&](const Supply* supply) { return SideOf(*supply->kind, rules) == side; });
    const std::vector<const Supply*> chosen(suiting.begin(), others.begin());
    suiting.erase(suiting.begin(), others.begin());
    if (!std::ranges::all_of(all, [&](const Shape::Members& members) {
          return HasSeats(members, shapes[members.shape], rules, chosen, index);
        })) {
      continue;
    }
    std::vector<std::size_t> places;
    places.reserve(chosen.size());
    for (const Supply* supply : chosen) places.push_back(supply - supplies.data());
    return places;
  }
  return {};
}

}  // namespace muster::core
