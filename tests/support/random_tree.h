#pragma once

#include <string>

#include "core/queues/tree_config.h"
#include "support/dice.h"

// Trees over a handful of names, so that one after another they turn leaves into parents and back.
// No bound is below 4 CPUs, so a task of that size can always run.
namespace muster {

inline std::string RandomQueuePath(Dice& dice) {
  std::string path = "root";
  for (std::uint32_t depth = dice.OneOf({1U, 1U, 2U, 2U, 3U}); depth > 0; --depth)
    path += dice.OneOf({".a", ".b", ".c"});
  return path;
}

inline core::Owner RandomOwner(Dice& dice) {
  core::Owner owner{.user = dice.OneOf({"ann", "bob", "cy"})};
  if (dice.OneIn(2)) owner.groups.emplace_back(dice.OneOf({"dev", "ops"}));
  return owner;
}

inline core::QueueSettings RandomSettings(Dice& dice) {
  using namespace std::chrono_literals;
  using enum core::PreemptionPolicy;
  core::QueueSettings settings{
      .order =
          dice.OneOf({core::JobOrder::kFair, core::JobOrder::kFifo, core::JobOrder::kSmallest}),
      .priority_first = !dice.OneIn(5),
      .priority_fence = dice.OneIn(8),
      .priority_offset = dice.OneOf({0, 0, 0, 0, 0, 2, -2}),
      .preemption = dice.OneOf({kDefault, kDefault, kDefault, kDefault, kFence, kDisabled}),
      .preemption_delay = 1ms};
  if (dice.OneIn(2)) settings.guaranteed["cpu"] = 1000 * dice.Between(1, 4);
  if (dice.OneIn(6)) settings.guaranteed["memory"] = dice.Between(1, 5);
  if (dice.OneIn(3)) settings.max["cpu"] = 1000 * dice.Between(4, 6);
  if (dice.OneIn(6)) settings.max_jobs = dice.Between(1, 3);
  if (dice.OneIn(4)) settings.quota_preemption_delay = 1ms;
  if (dice.OneIn(4))
    settings.weight_millis = dice.OneOf<std::int64_t>({0, 500, 3000, core::kMaxWeightMillis});
  if (dice.OneIn(8)) settings.max_ready = dice.Between(1, 2);
  if (dice.OneIn(10)) settings.start_interval = 30ms;
  return settings;
}

inline void AddRandomQueue(Dice& dice, const std::string& path, int depth, core::TreeConfig& tree) {
  core::QueueConfig queue{.path = path, .is_parent = depth == 0 || (depth < 3 && dice.OneIn(3))};
  if (depth > 0) queue.settings = RandomSettings(dice);
  queue.submitters.everyone = depth == 0;
  if (queue.is_parent && dice.OneIn(2)) queue.child_template = RandomSettings(dice);
  if (dice.OneIn(5)) {
    queue.limits = {
        {.users = {dice.OneOf({"ann", "*"})}, .max = {{"cpu", 4000}}, .max_jobs = dice.Below(3)},
        {.groups = {"dev", "*"}, .max = {{"cpu", 5000}}, .max_jobs = dice.Below(3)}};
  }
  tree.queues.push_back(queue);
  for (const char* name : {".a", ".b", ".c"}) {
    if (queue.is_parent && !dice.OneIn(4)) AddRandomQueue(dice, path + name, depth + 1, tree);
  }
}

inline core::TreeChange RandomTreeChange(Dice& dice, std::uint64_t revision) {
  core::TreeChange change{
      .config = {.rules = {{{.create = true}}},
                 .preemption = !dice.OneIn(8),
                 .quota_preemption = dice.OneIn(3)},
      .removal = dice.OneIn(2) ? core::Removal::kDrain : core::Removal::kPreserve,
      .revision = revision};
  if (dice.OneIn(4)) {
    using enum core::NodeSort::Kind;
    change.config.node_sort = core::NodeSort{.kind = dice.OneOf({kFair, kBinPacking})};
  }
  AddRandomQueue(dice, "root", 0, change.config);
  return change;
}

}  // namespace muster
