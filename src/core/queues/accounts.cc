// What queues, users and groups hold, and whether they may hold more.
#include <algorithm>

#include "core/queues/tree.h"

namespace muster::core {
namespace {

template <typename Accounts, typename Key>
void Post(Accounts& accounts, const Key& key, const Account& amount, int sign) {
  const auto entry = accounts.try_emplace(typename Accounts::key_type(key)).first;
  entry->second.Add(amount, sign);
  if (entry->second == Account()) accounts.erase(entry);
}

bool Allows(const Allowances& allowances, std::string_view name, std::string_view fallback,
            const Resources& more, bool adds_job) {
  const Limit* limit = allowances.LimitOf(name, fallback);
  if (limit == nullptr) return true;
  const auto account = allowances.accounts.find(name);
  if (account == allowances.accounts.end()) return HasRoom(limit->max, {}, more);
  return HasRoom(limit->max, account->second.resources, more) &&
         (!adds_job || limit->max_jobs == 0 || account->second.jobs < limit->max_jobs);
}

}  // namespace

void Tree::ChargeAllowances(Queue& queue, const Owner& owner, const Account& amount, int sign) {
  const std::string_view group = ChargedGroup(queue, owner);
  for (Queue* step = &queue; step != nullptr; step = step->parent) {
    if (!step->users.limits.empty()) Post(step->users.accounts, owner.user, amount, sign);
    if (step->groups.limits.contains(group)) Post(step->groups.accounts, group, amount, sign);
  }
}

void Tree::Charge(Leaf& leaf, OwnerId owner, const Account& amount, int sign) {
  leaf.load.used.Add(amount, sign);
  Post(leaf.accounts, owner, amount, sign);
  for (Queue* queue = leaf.queue; queue != nullptr; queue = queue->parent)
    queue->load.used.Add(amount, sign);
  if (leaf.queue->has_limits) ChargeAllowances(*leaf.queue, owners_[owner], amount, sign);
  MarkStale(*leaf.queue);
}

void Tree::Mark(Leaf& leaf, Load::Part part, const Resources& amount, int sign) {
  core::Add(leaf.load.*part, amount, sign);
  for (Queue* queue = leaf.queue; queue != nullptr; queue = queue->parent)
    core::Add(queue->load.*part, amount, sign);
}

// Adds all that a leaf has to the queues above it, which are new.
void Tree::CarryUp(const Leaf& leaf) {
  for (Queue* queue = leaf.queue; queue != nullptr; queue = queue->parent) {
    queue->load.used.Add(leaf.load.used, +1);
    for (const Load::Part part : {&Load::prefetched, &Load::stopping, &Load::claimed})
      queue->load.*part += leaf.load.*part;
    for (const auto& [head, key] : leaf.lanes.heads()) Count(queue->shapes, key.shape, +1);
  }
  for (const auto& [owner, account] : leaf.accounts)
    ChargeAllowances(*leaf.queue, owners_[owner], account, +1);
}

void Tree::AddCapacity(const Resources& capacity, int sign) {
  core::Add(capacity_, capacity, sign);
  all_stale_ = true;
}

bool Tree::MaxAllows(const Queue& queue, const Resources& more, Claims claims) {
  for (const Queue* step = &queue; step != nullptr && step->has_bounds; step = step->parent) {
    if (HasRoom(step->settings().max, step->load.used.resources, more)) continue;
    if (claims == Claims::kCount) return false;
    Resources granted = step->load.used.resources;
    granted -= step->load.claimed;
    if (!HasRoom(step->settings().max, granted, more)) return false;
  }
  return true;
}

bool Tree::LimitsAllow(const Queue& queue, const LaneKey& lane) const {
  return !queue.has_bounds || LimitsAllow(queue, owners_[lane.owner], shapes_[lane.shape].resources,
                                          !lane.job_is_active);
}

bool Tree::LimitsAllow(const Queue& queue, const Owner& owner, const Resources& more,
                       bool adds_job) {
  const std::string_view group = ChargedGroup(queue, owner);
  for (const Queue* step = &queue; step != nullptr; step = step->parent) {
    const std::int64_t max_jobs = step->settings().max_jobs;
    if ((adds_job && max_jobs > 0 && step->load.used.jobs >= max_jobs) ||
        !Allows(step->users, owner.user, kAnyone, more, adds_job) ||
        !Allows(step->groups, group, group, more, adds_job)) {
      return false;
    }
  }
  return true;
}

}  // namespace muster::core
