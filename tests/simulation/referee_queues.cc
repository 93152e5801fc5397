// The referee's checks of the queue tree, by its own arithmetic.
#include <algorithm>

#include "simulation/referee.h"

namespace muster::simulation {

using enum Invariant;

void Referee::NoteTree(const core::Changes& changes) {
  for (const core::QueueRecord& leaf : changes.queues) {
    if (leaf.path.starts_with("root.preserved.")) Mark("preserved");
    leaves_[leaf.name] = leaf;
  }
  if (!changes.tree) return;
  queues_.clear();
  for (const core::QueueConfig& queue : changes.tree->config.queues) {
    if (queue.origin == core::QueueOrigin::kRemoved) Mark("draining");
    queues_[queue.path] = queue;
  }
  // What the operator wrote counts, whatever the server made of it.
  if (changes.tree->revision == 0) return;
  for (const core::QueueConfig& queue : files_.at(changes.tree->revision).queues)
    queues_[queue.path] = queue;
}

core::QueueRecord Referee::LeafOf(JobId id) const {
  const std::string& name = jobs_.at(id).record.leaf;
  const auto leaf = leaves_.find(name);
  return leaf != leaves_.end() ? leaf->second : core::QueueRecord{.name = name, .path = name};
}

core::QueueSettings Referee::SettingsOf(const std::string& leaf) const {
  std::string path = leaf;
  for (; !path.empty() && !queues_.contains(path);) path = std::string(core::ParentOf(path));
  if (path.empty()) return {};
  return path == leaf ? queues_.at(path).settings : queues_.at(path).child_template;
}

// After the whole batch, since nothing in a batch frees quota once granting has begun.
void Referee::CheckQuotas(JobId granted) const {
  const std::string leaf = LeafOf(granted).path;
  const std::string& user = jobs_.at(granted).record.owner.user;
  for (std::string path = leaf; !path.empty(); path = std::string(core::ParentOf(path))) {
    std::int64_t cpu = 0;
    std::int64_t users_cpu = 0;
    for (const auto& [name, worker] : workers_) {
      for (const core::AttemptRecord& attempt : worker.attempts) {
        if (!core::IsWithin(LeafOf(attempt.job).path, path)) continue;
        cpu += attempt.resources.cpu_millis;
        if (jobs_.at(attempt.job).record.owner.user == user)
          users_cpu += attempt.resources.cpu_millis;
      }
    }
    if (path != leaf && !queues_.contains(path)) continue;
    const core::Quota max = SettingsOf(path).max;
    Require(!max.contains("cpu") || cpu <= max.at("cpu"), kQuotasHold,
            "a grant took a queue past its maximum");
    if (!queues_.contains(path)) continue;
    for (const core::Limit& limit : queues_.at(path).limits) {
      const bool applies =
          std::ranges::count(limit.users, user) + std::ranges::count(limit.users, "*") > 0;
      Require(!applies || users_cpu <= limit.max.at("cpu"), kQuotasHold,
              "a grant took a user past a limit");
    }
  }
}

void Referee::CheckVictim(const core::AttemptRecord& attempt) {
  if (!victims_.insert(attempt.id).second) return;
  const Job& job = jobs_.at(attempt.job);
  const core::QueueRecord leaf = LeafOf(attempt.job);
  Require(!job.PolicyOf(attempt.task).once, kPreemptionIsLawful,
          "a task marked once was preempted");
  Require(attempt.id >= std::max(leaf.shielded_below, job.record.shielded_below),
          kPreemptionIsLawful, "a task was preempted after it had been moved");
  Require(SettingsOf(leaf.path).preemption != core::PreemptionPolicy::kDisabled,
          kPreemptionIsLawful, "a task was preempted in a queue that forbids it");
}

}  // namespace muster::simulation
