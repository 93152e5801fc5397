#include "core/placement/worker_index.h"

#include <algorithm>

#include "core/config.h"

namespace muster::core {
namespace {

constexpr std::size_t kMostRankedRemembered = 1'000'000;

template <typename Key>
void Refile(auto& set, std::optional<Key>& filed, const std::optional<Key>& wanted,
            const auto& element_of) {
  if (filed == wanted) return;
  if (filed) set.erase(element_of(*filed));
  filed = wanted;
  if (filed) set.insert(element_of(*filed));
}

}  // namespace

void WorkerIndex::Update(const Worker& worker) {
  auto found = entries_.find(worker.id);
  if (found == entries_.end() && !worker.TakesWork()) return;
  const std::size_t classes = classes_.size();
  const bool joins = found == entries_.end();
  if (joins) {
    const Entry entry{.worker = &worker, .in_class = classes_.try_emplace(worker.kind).first};
    found = entries_.emplace(worker.id, entry).first;
  }
  File(found->second, worker.TakesWork());
  if (!joins && worker.TakesWork()) return;

  if (!joins) {
    if (found->second.in_class->second.open.size() == 0) classes_.erase(found->second.in_class);
    entries_.erase(found);
  }
  gang_could_fit_.clear();
  if (classes_.size() == classes) return;
  rankings_.clear();
  ranked_ = 0;
  weighed_.clear();
}

void WorkerIndex::File(Entry& entry, bool takes_work) {
  const Worker& worker = *entry.worker;
  std::optional<RoomKey> open;
  std::optional<RoomKey> held;
  std::optional<std::size_t> prefetched;
  if (takes_work) {
    open = RoomKey::Of(worker.id, worker.OpenRoom(), worker.kind.capacity, node_sort_);
    if (worker.hold)
      held = RoomKey::Of(worker.id, worker.UnclaimedRoom(), worker.kind.capacity, node_sort_);
    if (worker.prefetched.size() < worker.prefetch_depth && !worker.attempts.empty() &&
        worker.claimed == Resources() && !worker.hold) {
      prefetched = worker.prefetched.size();
    }
  }
  const auto unclaimed_cpu = [&] {
    return std::max<std::int64_t>(entry.held.value_or(entry.open.value_or(RoomKey())).cpu_millis,
                                  0);
  };
  Class& group = entry.in_class->second;
  unclaimed_cpu_millis_ -= unclaimed_cpu();
  Refile(group.open, entry.open, open, std::identity());
  Refile(group.held, entry.held, held, std::identity());
  Refile(group.by_prefetched, entry.prefetched, prefetched,
         [&](std::size_t count) { return std::pair(count, worker.id); });
  unclaimed_cpu_millis_ += unclaimed_cpu();
}

void WorkerIndex::SetNodeSort(const std::optional<NodeSort>& sort) {
  if (std::exchange(node_sort_, sort) == sort) return;
  rankings_.clear();
  for (auto& [id, entry] : entries_) File(entry, /*takes_work=*/true);
}

void WorkerIndex::Observe(const Policy& task, std::uint32_t count) {
  if (mix_.Observe(task, count)) weighed_.clear();
}

std::vector<WorkerIndex::Ranked> WorkerIndex::Rank(const Shape& task) const {
  std::vector<Ranked> ranking;
  for (const auto& [kind, members] : classes_) {
    if (!Suits(kind, task)) continue;
    ranking.push_back({.kind = &kind,
                       .members = &members,
                       .tier = TierOf(kind, task, /*spares_gpus=*/!node_sort_)});
  }
  const auto is_better = [&](const Ranked& one, const Ranked& other) {
    if (one.tier != other.tier) return one.tier < other.tier;
    return FitsBetter(*one.kind, *other.kind, task);
  };
  std::ranges::stable_sort(ranking, is_better);
  for (std::size_t i = 1; i < ranking.size(); ++i)
    ranking[i].grade = ranking[i - 1].grade + (is_better(ranking[i - 1], ranking[i]) ? 1 : 0);
  return ranking;
}

std::span<const WorkerIndex::Ranked> WorkerIndex::ClassesFor(ShapeId task) const {
  if (const auto known = rankings_.find(task); known != rankings_.end()) return known->second;
  // Shapes come and go unannounced.
  if (ranked_ > kMostRankedRemembered || rankings_.size() > 2 * kMaxShapes) {
    rankings_.clear();
    ranked_ = 0;
  }
  const std::vector<Ranked>& ranking = rankings_[task] = Rank(shapes_[task]);
  ranked_ += ranking.size();
  return ranking;
}

std::vector<const Worker*> WorkerIndex::WorkersFor(ShapeId task) const {
  std::vector<const Worker*> workers;
  for (const Ranked& ranked : ClassesFor(task)) {
    ranked.members->open.ForEach([&](WorkerId id) { workers.push_back(entries_.at(id).worker); });
  }
  return workers;
}

bool WorkerIndex::CouldEverFit(ShapeId shape) const {
  if (!shapes_[shape].is_gang()) return !ClassesFor(shape).empty();
  if (gang_could_fit_.size() > 2 * kMaxShapes) gang_could_fit_.clear();
  const auto [answer, is_new] = gang_could_fit_.try_emplace(shape);
  if (!is_new) return answer->second;
  const auto empty_workers = [&](ShapeId member) {
    std::vector<Offer> offers;
    for (const Worker* worker : WorkersFor(member))
      offers.push_back({.worker = worker, .room = Room::Whole(worker->kind.capacity)});
    return offers;
  };
  return answer->second = SeatAll(shapes_, shape, empty_workers).has_value();
}

bool WorkerIndex::Compete(ShapeId one, ShapeId other) const {
  for (const Shape::Members& ours : MembersOf(shapes_, one)) {
    for (const Shape::Members& theirs : MembersOf(shapes_, other)) {
      const Shape& rival = shapes_[theirs.shape];
      if (std::ranges::any_of(ClassesFor(ours.shape),
                              [&](const Ranked& ranked) { return Suits(*ranked.kind, rival); }))
        return true;
    }
  }
  return false;
}

}  // namespace muster::core
