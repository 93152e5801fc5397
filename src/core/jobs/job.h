#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include <absl/container/btree_map.h>

#include "core/changes.h"
#include "core/jobs/ledger.h"
#include "core/paged_map.h"
#include "core/placement/footprint.h"
#include "core/placement/shapes.h"
#include "core/queues/leaf.h"
#include "core/rollouts/keys.h"
#include "core/rollouts/routes.h"

namespace muster::core {

// Means nothing after a reload: a worker's name is what is stored.
enum class WorkerId : std::uint64_t {};

// The front of a group's ready tasks, by the side of the ramp that each goes to.
struct Sorted {
  std::uint64_t revision = 0;  // Of the route. It is void once that has changed.
  TaskIndex end = 0;           // Every pending task below it is on a side.
  std::array<TaskSet, 2> sides;
  // What the lane of each side, and the route's sums, have of it.
  struct Listed {
    std::optional<TaskIndex> first;
    std::uint32_t count = 0;
  };
  std::array<Listed, 2> listed;

  [[nodiscard]] std::uint32_t size() const { return sides[0].size() + sides[1].size(); }
};

struct Group {
  TaskRange tasks;
  std::shared_ptr<const Policy> policy;
  Route* route = nullptr;
  TaskSet pending;          // Open tasks that have no attempt and are not backing off.
  std::uint32_t ready = 0;  // How many of them, from the lowest, are in the ready queue.
  std::unique_ptr<Sorted> sorted;

  [[nodiscard]] std::uint32_t arriving() const { return pending.size() - ready; }
};

struct Placed {
  WorkerId worker{};
  AttemptId attempt{};
};

// A job in memory. Each open task is pending in its group, backing off, or placed.
struct Job {
  JobRecord record;
  Ledger ledger;
  std::vector<Group> groups;  // Less those that are spent.
  TaskSet backing_off;
  absl::btree_map<TaskIndex, Placed> placed;
  Leaf* leaf = nullptr;  // While it is unfinished.
  OwnerId owner{};
  Route* gang_route = nullptr;
  std::vector<KeyHash> key_hashes;
  // In a build, of each open task. In any other job, of them all, under task 0.
  absl::btree_map<TaskIndex, Footprint> footprints;
  absl::btree_map<TaskIndex, WallTime> added_at;  // Of a build's open tasks, since it was loaded.

  // Its attempts, as the tree is charged for them.
  Resources used;
  std::int64_t attempts = 0;
  std::uint64_t turn = 0;  // When it last had a grant.
  // How its ready groups are filed in the lanes.
  struct Listing {
    Precedence precedence;
    bool is_active = false;

    bool operator==(const Listing&) const = default;
  };
  Listing listing;

  std::uint32_t ready = 0;  // Sums over `groups`.
  std::uint32_t arriving = 0;
  std::uint32_t running = 0;  // Of `placed`.
  bool too_late_to_start = false;
  std::uint64_t released_in_step = 0;

  bool dirty = false;            // To be looked at by the next flush,
  bool changed = false;          // and written even if its counts are as they were.
  std::uint64_t last_batch = 0;  // The last to write it.
  std::vector<TaskEvent> new_events;
  Consumption newly_consumed;

  [[nodiscard]] Rank rank() const { return {.priority = record.priority, .job = record.id}; }
  [[nodiscard]] TaskRange all() const { return {.first = 0, .end = record.tasks}; }
  [[nodiscard]] bool held() const { return record.not_before || !record.waiting_on.empty(); }

  [[nodiscard]] const Group& GroupOf(TaskIndex task) const {
    return *std::ranges::upper_bound(groups, task, {}, [](const Group& g) { return g.tasks.end; });
  }
  Group& GroupOf(TaskIndex task) {
    return groups[&std::as_const(*this).GroupOf(task) - groups.data()];
  }

  // A gang waits as one task, in the name of its first group.
  [[nodiscard]] bool IsListed(const Group& group) const {
    return group.ready > 0 && (!record.gang || group.tasks.first == 0);
  }
  [[nodiscard]] Route& RouteOf(const Group& group) const {
    return record.gang ? *gang_route : *group.route;
  }
  // Null unless it has been sorted for the routing as that is now.
  [[nodiscard]] Sorted* SortedOf(const Group& group) const {
    return group.sorted && group.sorted->revision == RouteOf(group).revision ? group.sorted.get()
                                                                             : nullptr;
  }
  // Where the task would go now.
  [[nodiscard]] Side SideOf(const Group& group, TaskIndex task) const {
    const Split& split = RouteOf(group).split;
    if (!split.is_forked) return kFirstSide;
    const TaskIndex keyed = record.gang || record.routing.pin ? 0 : task;
    return split.SideOf(
        key_hashes.empty() ? HashOf(KeyOf(record.routing, record.id, keyed)) : key_hashes[keyed],
        TriesOf(task).failed_on_canary);
  }
  // A member of a gang has the whole gang's.
  [[nodiscard]] ShapeId ShapeOf(TaskIndex task) const {
    const Group& group = GroupOf(task);
    return RouteOf(group).shapes[SideOf(group, task)];
  }
  // How many of the group's ready tasks are known to have that shape. A ramp may hide more.
  [[nodiscard]] std::uint32_t ReadyFor(const Group& group, ShapeId shape) const {
    const Route& route = RouteOf(group);
    const Side side = route.SideOf(shape);
    if (route.shapes[side] != shape) return 0;
    if (!route.split.is_forked) return group.ready;
    const Sorted* sorted = SortedOf(group);
    return sorted == nullptr ? 0 : sorted->sides[side].size();
  }
  // The group's next task for that side of the ramp.
  [[nodiscard]] TaskIndex NextOf(const Group& group, Side side) const {
    const Sorted* sorted = SortedOf(group);
    return sorted != nullptr && !record.gang ? sorted->sides[side].First() : group.pending.First();
  }
  // Null if it has none.
  [[nodiscard]] const Footprint* FootprintOf(TaskIndex task) const {
    const auto found = footprints.find(record.build ? task : 0);
    return found == footprints.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool HasOnce() const {
    return std::ranges::any_of(groups, [](const Group& g) { return g.policy->once; });
  }
  // 0 for no limit.
  [[nodiscard]] Duration TimeLimitOf(const Group& group) const {
    if (!record.gang) return group.policy->time_limit;
    const auto [least, most] = std::ranges::minmax_element(
        groups, {}, [](const Group& g) { return g.policy->time_limit; });
    return least->policy->time_limit == Duration(0) ? Duration(0) : most->policy->time_limit;
  }
  [[nodiscard]] LaneKey LaneOf(const Group& group) const {
    const auto micros = static_cast<std::uint64_t>(TimeLimitOf(group).count());
    const Route& route = RouteOf(group);
    return {.shape = route.shapes[kFirstSide],
            .route = route.id,
            .owner = owner,
            .job_is_active = listing.is_active,
            .time_class = static_cast<std::uint8_t>(std::bit_width(micros)),
            .part = route.split.is_forked ? LaneKey::Part::kForked : LaneKey::Part::kWhole};
  }
  [[nodiscard]] LaneEntry EntryOf(const Group& group) const {
    return {.precedence = listing.precedence,
            .job = record.id,
            .task = group.tasks.first,
            .priority = record.priority};
  }

  [[nodiscard]] Tries TriesOf(TaskIndex task) const {
    return record.gang ? record.gang->tries : ledger.TriesOf(task);
  }
  // Which start of the task its next would be.
  [[nodiscard]] std::uint32_t NextStartOf(TaskIndex task) const { return 1 + TriesOf(task).starts; }

  // With what is only brought up to date when it is written.
  [[nodiscard]] JobRecord CurrentRecord() const {
    JobRecord current = record;
    current.counts = Counts();
    if (leaf != nullptr) current.queue = leaf->record.path;
    return current;
  }

  [[nodiscard]] TaskCounts Counts() const {
    return {.waiting = arriving + backing_off.size(),
            .queued = ready,
            .assigned = static_cast<std::uint32_t>(placed.size()) - running,
            .running = running,
            .succeeded =
                record.tasks - ledger.open.size() - ledger.failed.size() - ledger.cancelled.size(),
            .failed = ledger.failed.size(),
            .cancelled = ledger.cancelled.size()};
  }
};

using Jobs = PagedMap<JobId, Job>;

// The ready tasks of a group that go to one version, or a gang, as they compete for room.
struct Contender {
  Job& job;
  Group& group;
  ShapeId shape{};
};

}  // namespace muster::core
