#include "core/fleets/unmet.h"

#include <algorithm>

#include "base/limits.h"
#include "core/fleets/quotas.h"

namespace muster::core {
namespace {

// In one pass. What lies beyond is seen once the workers for the rest have taken it.
constexpr std::int64_t kMostFitsTried = 1'000'000;
constexpr std::int64_t kMostSeatsOnAWorker = 1024;

// Fills empty workers by the rules of placement, first fit.
class Packer {
 public:
  Packer(std::span<const Supply> supplies, const Shapes& shapes, const WorkerIndex& index)
      : supplies_(supplies),
        shapes_(shapes),
        index_(index),
        rooms_(supplies.size()),
        uptakes_(supplies.size()) {}

  // Returns whether any supply could take it.
  bool NoteWaiting(ShapeId shape, std::int64_t tasks) {
    const auto [entry, is_new] = choices_.try_emplace(shape);
    if (is_new) entry->second = SuppliesFor(shape, supplies_, shapes_, index_);
    if (entry->second.empty()) return false;
    uptakes_[entry->second.front()].is_first_choice = true;
    for (const std::size_t supply : entry->second) uptakes_[supply].waiting += tasks;
    return true;
  }

  // No more than the supplies could seat, so that the rest do not seem to use up a quota.
  [[nodiscard]] Unplaced Seatable(ShapeId shape, std::int64_t tasks) const {
    const Shape& task = shapes_[shape];
    if (task.is_gang()) return {tasks / task.tasks(), task.resources};
    std::int64_t seats = 0;
    for (const std::size_t supply : choices_.at(shape))
      seats +=
          supplies_[supply].spare * SeatsOn(*supplies_[supply].kind, task, kMostSeatsOnAWorker);
    Resources charge = NeedOn(*supplies_[choices_.at(shape).front()].kind, task);
    if (charge.memory_bytes == kMaxQuantity) charge.memory_bytes = task.resources.memory_bytes;
    return {std::min(tasks, seats), std::move(charge)};
  }

  void Pack(ShapeId shape, std::int64_t count) {
    const bool spread = shapes_[shape].rules.spread;
    for (const auto& [member, size] : MembersOf(shapes_, shape)) {
      // Members of different gangs may share a worker, so those that spread go a gang at a time.
      for (std::int64_t round = 0, left = 0; round < (spread ? count : 1) && left == 0; ++round) {
        left = spread ? size : size * count;
        for (const std::size_t supply : choices_.at(shape)) {
          const WorkerKind& kind = *supplies_[supply].kind;
          if (left == 0 || !Suits(kind, shapes_[member])) continue;
          const std::int64_t each =
              std::max<std::int64_t>(SeatsOn(kind, shapes_[member], spread ? 1 : size), 1);
          std::int64_t& together = uptakes_[supply].together;
          together = std::max(together, (size + each - 1) / each);
          left -= Fill(supply, shapes_[member], left, spread);
        }
      }
    }
  }
  std::vector<Uptake> TakeUptakes() { return std::move(uptakes_); }

 private:
  // Returns how many it found room for.
  std::int64_t Fill(std::size_t supply, const Shape& task, std::int64_t count, bool one_each) {
    const Supply& source = supplies_[supply];
    std::vector<Room>& rooms = rooms_[supply];
    if (one_each && source.has_one_node) count = 1;
    std::int64_t left = count;
    for (std::int64_t i = 0; left > 0 && i < source.spare && --tries_left_ >= 0; ++i) {
      const bool is_new = i == std::ssize(rooms);
      if (is_new) rooms.push_back(Room::Whole(source.kind->capacity));
      std::int64_t taken = 0;
      for (; taken < (one_each ? 1 : left) && rooms[i].Fits(task); ++taken) rooms[i].Take(task);
      left -= taken;
      if (!is_new || taken == 0) continue;
      // The next new ones would fill in the same way.
      const std::int64_t alike = std::min(left / taken, source.spare - 1 - i);
      rooms.resize(rooms.size() + alike, Room(rooms[i]));
      left -= alike * taken;
      i += alike;
    }
    uptakes_[supply].workers = std::ssize(rooms);
    uptakes_[supply].tasks += count - left;
    return count - left;
  }

  std::span<const Supply> supplies_;
  const Shapes& shapes_;
  const WorkerIndex& index_;
  std::map<ShapeId, std::vector<std::size_t>> choices_;
  std::vector<std::vector<Room>> rooms_;
  std::vector<Uptake> uptakes_;
  std::int64_t tries_left_ = kMostFitsTried;
};

}  // namespace

std::vector<Uptake> PackUnmetDemand(std::span<const Supply> supplies, const Shapes& shapes,
                                    Tree& tree, const JobBook& jobs, const Roster& roster) {
  Packer packer(supplies, shapes, roster.index());
  std::map<ShapeId, Unplaced> backlog;
  for (const auto& [shape, tasks] : jobs.routes().Backlog()) {
    if (packer.NoteWaiting(shape, tasks)) backlog[shape] = packer.Seatable(shape, tasks);
  }
  Tally<ShapeId> demand = WithinQuotas(backlog, tree, jobs);
  // These have their quota already, and would move to any worker that had room.
  for (const auto& [shape, tasks] : roster.prefetched_shapes()) {
    if (packer.NoteWaiting(shape, tasks)) demand[shape] += tasks;
  }

  std::vector<std::pair<ShapeId, std::int64_t>> largest_first(demand.begin(), demand.end());
  std::ranges::stable_sort(largest_first, std::greater(), [&](const auto& entry) {
    const Resources& resources = shapes[entry.first].resources;
    return std::tuple(resources.gpu_millis, resources.cpu_millis, resources.memory_bytes);
  });
  for (const auto& [shape, count] : largest_first) packer.Pack(shape, count);
  return packer.TakeUptakes();
}

}  // namespace muster::core
