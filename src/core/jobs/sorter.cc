#include "core/jobs/sorter.h"

#include <algorithm>

namespace muster::core {
namespace {

using Part = LaneKey::Part;

// Tasks in each side of a group, and groups in each side of a lane. One would do for placement, but
// preemption makes room only for what it can see.
constexpr std::uint32_t kInHand = 64;
constexpr std::int64_t kKeysPerGroup = 32;  // What it costs to open one.
constexpr std::size_t kDiscardsPerStep = 16'384;

// A backlog of this size is sorted whole, so that people are told exactly what waits for each side.
constexpr std::int64_t kSmallBacklog = 10'000;

}  // namespace

void Sorter::List(Job& job, Group& group) {
  tree_.List(*job.leaf, job.LaneOf(group), job.EntryOf(group));
  Refile(job, group);
}

void Sorter::Unlist(Job& job, Group& group) {
  const LaneKey key = job.LaneOf(group);
  tree_.Unlist(*job.leaf, key, job.EntryOf(group));
  if (key.part == Part::kWhole) return;
  if (job.SortedOf(group) != nullptr) {
    for (const Side side : kSides) ListSide(job, group, side, {});
  }
  if (group.ready == 0) group.sorted.reset();
  unfinished_.erase({job.record.id, group.tasks.first});
  if (job.leaf->lanes.Find(key) == nullptr) frontiers_.erase({job.leaf->id, key});
}

void Sorter::Refile(Job& job, Group& group) {
  const Route& route = job.RouteOf(group);
  if (!route.split.is_forked) return;
  if (job.SortedOf(group) == nullptr)
    group.sorted = std::make_unique<Sorted>(Sorted{.revision = route.revision});
  Sorted& sorted = *group.sorted;
  Sort(job, group, sorted);
  for (const Side side : kSides) ListSide(job, group, side, sorted.sides[side]);
}

void Sorter::Unsort(Job& job, Group& group) {
  if (job.SortedOf(group) != nullptr) {
    for (const Side side : kSides) ListSide(job, group, side, {});
  }
  group.sorted.reset();
}

void Sorter::Sort(const Job& job, const Group& group, Sorted& sorted) {
  const std::uint32_t ready = job.record.gang ? 1 : group.ready;
  const bool is_small = job.RouteOf(group).ready <= kSmallBacklog;
  const auto wants_more = [&] {
    return sorted.size() < ready &&
           (is_small || std::min(sorted.sides[0].size(), sorted.sides[1].size()) < kInHand);
  };
  for (TaskRange run; wants_more(); --budget_) {
    if (budget_ <= 0) {
      unfinished_.emplace(job.record.id, group.tasks.first);
      return;
    }
    if (run.size() == 0) run = group.pending.RunFrom(sorted.end);
    const TaskIndex task = run.first++;
    sorted.sides[job.SideOf(group, task)].Insert(Only(task));
    sorted.end = task + 1;
  }
}

void Sorter::ListSide(Job& job, const Group& group, Side side, const TaskSet& tasks) {
  Sorted::Listed& listed = group.sorted->listed[side];
  const std::uint32_t count = tasks.size() * (job.record.gang ? job.record.tasks : 1);
  job.RouteOf(group).sorted[side] += std::int64_t{count} - std::exchange(listed.count, count);
  const auto task = tasks.empty() ? std::nullopt : std::optional(tasks.First());
  const std::optional<TaskIndex> former = std::exchange(listed.first, task);
  if (former == task) return;
  const LaneKey forked = job.LaneOf(group);
  const LaneKey key = SideOf(forked, side);
  const auto entry_at = [&](TaskIndex at) {
    LaneEntry entry = job.EntryOf(group);
    entry.task = at;
    return entry;
  };
  if (task) tree_.List(*job.leaf, key, entry_at(*task));
  if (former) tree_.Unlist(*job.leaf, key, entry_at(*former));
  if (const LaneId lane(job.leaf->id, forked); !task && frontiers_.contains(lane))
    thirsty_.insert(lane);
}

LaneKey Sorter::SideOf(LaneKey forked, Side side) const {
  forked.shape = routes_[forked.route].shapes[side];
  forked.part = Part::kSide;
  return forked;
}

void Sorter::Reroute(const std::string& deployment) {
  for (auto& [name, leaf] : tree_.leaves()) {
    // All are taken before any is put back, since old and new heads may be the same entry.
    std::vector<std::pair<LaneKey, Lanes::Lane>> taken;
    for (const auto& [key, lane] : leaf.lanes.all()) {
      if (routes_[key.route].Follows(deployment)) taken.emplace_back(key, Lanes::Lane());
    }
    for (auto& [key, lane] : taken) {
      lane = tree_.TakeLane(leaf, key);
      frontiers_.erase({leaf.id, key});
    }
    for (auto& [key, lane] : taken) {
      if (key.part == Part::kSide) {
        discarded_.push_back(std::move(lane));
        continue;
      }
      const Route& route = routes_[key.route];
      key.shape = route.shapes[kFirstSide];
      key.part = route.split.is_forked ? Part::kForked : Part::kWhole;
      tree_.PutLane(leaf, key, std::move(lane));
      if (!route.split.is_forked) continue;
      frontiers_[{leaf.id, key}] = {.leaf = &leaf};
      thirsty_.emplace(leaf.id, key);
    }
  }
  absl::erase_if(unfinished_, [&](const auto& group) {
    const Job& job = jobs_.at(group.first);
    return job.SortedOf(job.GroupOf(group.second)) == nullptr;
  });
}

void Sorter::BeginStep() {
  budget_ = static_cast<std::int64_t>(config_.keys_per_step);
  for (std::size_t left = kDiscardsPerStep; left > 0 && !discarded_.empty();) {
    Lanes::Lane& lane = discarded_.back();
    const std::size_t count = std::min(left, lane.size());
    lane.erase(lane.begin(), std::next(lane.begin(), static_cast<std::ptrdiff_t>(count)));
    left -= count;
    if (lane.empty()) discarded_.pop_back();
  }
}

void Sorter::CatchUp() {
  while (budget_ > 0 && !unfinished_.empty()) {
    const auto [id, first] = unfinished_.extract(unfinished_.begin()).value();
    Job& job = jobs_.at(id);
    Refile(job, job.GroupOf(first));
  }
  while (!thirsty_.empty() && Advance(*thirsty_.begin())) thirsty_.erase(thirsty_.begin());
}

bool Sorter::Advance(const LaneId& lane) {
  const auto found = frontiers_.find(lane);
  if (found == frontiers_.end()) return true;
  auto& [leaf, last] = found->second;
  for (; budget_ > 0; budget_ -= kKeysPerGroup) {
    const Lanes::Lane& all = leaf->lanes.all().at(lane.second);
    const auto next = last ? all.upper_bound(*last) : all.begin();
    if (next == all.end()) {
      frontiers_.erase(found);
      return true;
    }
    const auto has_enough = [&, &lanes = leaf->lanes](Side side) {
      const Lanes::Lane* sorted = lanes.Find(SideOf(lane.second, side));
      return sorted != nullptr && sorted->size() >= kInHand && *sorted->begin() < *next;
    };
    if (routes_[lane.second.route].ready > kSmallBacklog && std::ranges::all_of(kSides, has_enough))
      return true;
    last = *next;
    Job& job = jobs_.at(last->job);
    Refile(job, job.GroupOf(last->task));
  }
  return false;
}

}  // namespace muster::core
