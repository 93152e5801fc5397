#include "core/fleets/unmet.h"

#include <algorithm>

#include "core/fleets/quotas.h"

namespace muster::core {
namespace {

// In one pass. What lies beyond is seen once the workers for the rest have taken it.
constexpr std::int64_t kMostFitsTried = 2'000'000;

bool CanSeat(const WorkerKind& kind, const Shape& member, const GangRules& rules) {
  return Suits(kind, member) && SideOf(kind, rules);
}

std::int64_t SeatsOn(const WorkerKind& kind, const Shape& member, std::int64_t enough) {
  std::int64_t seats = 0;
  for (Room room = Room::Whole(kind.capacity); seats < enough && room.Fits(member); ++seats)
    room.Take(member);
  return seats;
}

// Whether the fleets at their largest, with the other workers, have seats for these members.
bool HasSeats(const Shape::Members& members, const GangRules& rules,
              std::span<const Supply> supplies, const Shapes& shapes, const WorkerIndex& index) {
  const Shape& member = shapes[members.shape];
  std::int64_t seats = 0;
  const auto add = [&](const WorkerKind& kind, std::int64_t workers) {
    if (CanSeat(kind, member, rules))
      seats += workers * SeatsOn(kind, member, rules.spread ? 1 : members.count);
  };
  for (const Supply& supply : supplies)
    add(*supply.kind,
        rules.spread && supply.has_one_node ? std::min<std::int64_t>(supply.most, 1) : supply.most);
  for (const WorkerIndex::Ranked& ranked : index.ClassesFor(members.shape)) {
    if (ranked.kind->fleet.empty()) add(*ranked.kind, ranked.members->open.size());
  }
  return seats >= members.count;
}

// Fills empty workers as placement would, the largest tasks first.
class Packer {
 public:
  explicit Packer(std::span<const Supply> supplies)
      : supplies_(supplies), rooms_(supplies.size()), uptakes_(supplies.size()) {}

  // Returns how many were left over.
  std::int64_t Pack(std::size_t supply, const Shape& task, std::int64_t count, bool one_each) {
    std::vector<Room>& rooms = rooms_[supply];
    const std::int64_t before = count;
    for (std::size_t i = 0; count > 0 && std::cmp_less(i, supplies_[supply].spare); ++i) {
      if (--tries_left_ < 0) break;
      if (i == rooms.size()) rooms.push_back(Room::Whole(supplies_[supply].kind->capacity));
      for (const std::int64_t least = one_each ? count - 1 : 0;
           count > least && rooms[i].Fits(task); --count) {
        rooms[i].Take(task);
      }
    }
    uptakes_[supply].workers = std::ssize(rooms);
    uptakes_[supply].tasks += before - count;
    return count;
  }
  std::vector<Uptake>& uptakes() { return uptakes_; }

 private:
  std::span<const Supply> supplies_;
  std::vector<std::vector<Room>> rooms_;
  std::vector<Uptake> uptakes_;
  std::int64_t tries_left_ = kMostFitsTried;
};

}  // namespace

std::vector<std::size_t> SuppliesFor(ShapeId shape, std::span<const Supply> supplies,
                                     const Shapes& shapes, const WorkerIndex& index) {
  const GangRules& rules = shapes[shape].rules;
  const std::vector<Shape::Members> all = MembersOf(shapes, shape);
  std::vector<std::size_t> suiting;
  for (std::size_t i = 0; i < supplies.size(); ++i) {
    if (supplies[i].most > 0 && std::ranges::any_of(all, [&](const Shape::Members& members) {
          return CanSeat(*supplies[i].kind, shapes[members.shape], rules);
        })) {
      suiting.push_back(i);
    }
  }
  if (suiting.empty() || !std::ranges::all_of(all, [&](const Shape::Members& members) {
        return HasSeats(members, rules, supplies, shapes, index);
      })) {
    return {};
  }
  const Shape& task = shapes[all.front().shape];
  std::ranges::stable_sort(suiting, [&](std::size_t one, std::size_t other) {
    const auto standing = [&](const Supply& supply) {
      return std::tuple(supply.is_failing, !supply.is_fixed,
                        TierOf(*supply.kind, task, /*spares_gpus=*/true));
    };
    if (standing(supplies[one]) != standing(supplies[other]))
      return standing(supplies[one]) < standing(supplies[other]);
    return FitsBetter(*supplies[one].kind, *supplies[other].kind, task);
  });
  return suiting;
}

std::vector<Uptake> PackUnmetDemand(std::span<const Supply> supplies, const Shapes& shapes,
                                    Tree& tree, const JobBook& jobs, const Roster& roster) {
  Packer packer(supplies);
  std::map<ShapeId, std::vector<std::size_t>> choices;
  const auto can_be_supplied = [&](ShapeId shape) {
    const auto [entry, is_new] = choices.try_emplace(shape);
    if (is_new) entry->second = SuppliesFor(shape, supplies, shapes, roster.index());
    for (const std::size_t supply : entry->second) packer.uptakes()[supply].is_waited_for = true;
    return !entry->second.empty();
  };
  Tally<ShapeId> demand;
  for (const auto& [shape, tasks] : jobs.routes().Backlog()) {
    if (can_be_supplied(shape)) demand[shape] = tasks / shapes[shape].tasks();
  }
  if (!demand.empty()) demand = WithinQuotas(demand, shapes, tree, jobs);
  // These have their quota already, and would move to any worker that had room.
  for (const auto& [shape, tasks] : roster.prefetched_shapes()) {
    if (can_be_supplied(shape)) demand[shape] += tasks;
  }

  std::vector<std::pair<ShapeId, std::int64_t>> largest_first(demand.begin(), demand.end());
  std::ranges::stable_sort(largest_first, std::greater(), [&](const auto& entry) {
    const Resources& resources = shapes[entry.first].resources;
    return std::tuple(resources.gpu_millis, resources.cpu_millis, resources.memory_bytes);
  });
  for (const auto& [shape, count] : largest_first) {
    const GangRules& rules = shapes[shape].rules;
    for (const auto& [member, size] : MembersOf(shapes, shape)) {
      // Members of different gangs may share a worker.
      for (std::int64_t round = 0, left = 0; round < (rules.spread ? count : 1) && left == 0;
           ++round) {
        left = rules.spread ? size : size * count;
        for (const std::size_t supply : choices.at(shape)) {
          if (CanSeat(*supplies[supply].kind, shapes[member], rules))
            left = packer.Pack(supply, shapes[member], left, rules.spread);
        }
      }
    }
  }
  return std::move(packer.uptakes());
}

}  // namespace muster::core
