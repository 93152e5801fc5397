#include "core/fleets/quotas.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace muster::core {
namespace {

// What lies beyond is seen once the workers for these have taken them.
constexpr std::int64_t kMostGroupsCounted = 50'000;

// Charges the tree for imaginary grants, for as long as it lives.
class Rehearsal {
 public:
  Rehearsal(Tree& tree, const JobBook& jobs) : tree_(tree), jobs_(jobs) {}
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;
  ~Rehearsal() {
    for (const auto& [leaf, owner, account] : charges_) tree_.Charge(*leaf, owner, account, -1);
  }

  Tally<ShapeId> Count(const std::map<ShapeId, Unplaced>& backlog) {
    Tally<ShapeId> allowed;
    for (auto& [name, leaf] : tree_.leaves()) {
      std::int64_t starts = StartsInASecond(*leaf.queue);
      std::int64_t groups = 1 + (kMostGroupsCounted / std::ssize(tree_.leaves()));
      for (const auto& [head, key] : leaf.lanes.heads()) {
        const auto wanted = backlog.find(key.shape);
        if (wanted == backlog.end()) continue;
        for (const LaneEntry& entry : leaf.lanes.all().at(key)) {
          const std::int64_t most = std::min(starts, wanted->second.count - allowed[key.shape]);
          const std::int64_t count = Admit(leaf, key, entry, {most, wanted->second.charge});
          starts -= count;
          allowed[key.shape] += count;
          if (count == 0 || --groups <= 0) break;
        }
      }
    }
    return allowed;
  }

 private:
  static std::int64_t StartsInASecond(const Queue& leaf) {
    std::int64_t starts = IsPaused(leaf) ? 0 : std::numeric_limits<std::int64_t>::max();
    for (const Queue* queue = &leaf; queue != nullptr; queue = queue->parent) {
      if (const Duration interval = queue->settings().start_interval; interval > Duration(0))
        starts = std::min(starts, 1 + (std::chrono::seconds(1) / interval));
    }
    return starts;
  }

  std::int64_t Admit(Leaf& leaf, const LaneKey& key, const LaneEntry& entry, const Unplaced& most) {
    const Job& job = *jobs_.Find(entry.job);
    const Group& group = job.GroupOf(entry.task);
    std::int64_t ready = job.record.gang ? 1 : job.ReadyFor(group, key.shape);
    if (const Sorted* sorted = job.SortedOf(group); sorted != nullptr && !job.record.gang) {
      const std::int64_t unsorted = group.ready - sorted->size();
      const std::int64_t ramping = group.route->split.percent.Of(unsorted);
      ready += group.route->SideOf(key.shape) == kRampSide ? ramping : unsorted - ramping;
    }
    ready = std::min(ready, most.count);
    if (!leaf.queue->has_bounds) return ready;

    const bool adds_job = !key.job_is_active && !counted_.contains(entry.job);
    const auto account_of = [&](std::int64_t count) {
      Account account{.jobs = adds_job ? 1 : 0};
      AddTimes(account.resources, most.charge, count);
      return account;
    };
    const std::int64_t count =
        *std::ranges::partition_point(std::views::iota(std::int64_t{1}, ready + 1),
                                      [&](auto tried) {
                                        const Resources sum = account_of(tried).resources;
                                        return Tree::MaxAllows(*leaf.queue, sum) &&
                                               Tree::LimitsAllow(*leaf.queue, job.record.owner, sum,
                                                                 adds_job);
                                      }) -
        1;
    if (count == 0) return 0;
    counted_.insert(entry.job);
    charges_.emplace_back(&leaf, key.owner, account_of(count));
    tree_.Charge(leaf, key.owner, account_of(count), +1);
    return count;
  }

  Tree& tree_;
  const JobBook& jobs_;
  std::vector<std::tuple<Leaf*, OwnerId, Account>> charges_;
  absl::btree_set<JobId> counted_;
};

}  // namespace

Tally<ShapeId> WithinQuotas(const std::map<ShapeId, Unplaced>& backlog, Tree& tree,
                            const JobBook& jobs) {
  const auto is_bounded = [](const auto& entry) {
    return entry.second.queue->has_bounds || entry.second.queue->has_rate;
  };
  if (std::ranges::any_of(tree.leaves(), is_bounded)) return Rehearsal(tree, jobs).Count(backlog);
  Tally<ShapeId> all;
  for (const auto& [shape, unplaced] : backlog) all[shape] = unplaced.count;
  return all;
}

}  // namespace muster::core
