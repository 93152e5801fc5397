#include "core/queues/plan.h"

#include <algorithm>

#include <absl/strings/str_join.h>

namespace muster::core {
namespace {

using Action = PlanStep::Action;

// Empty if nothing differs.
std::string Differences(const QueueConfig& before, const QueueConfig& after) {
  std::vector<std::string> parts;
  const auto note = [&](bool differs, std::string what) {
    if (differs) parts.push_back(std::move(what));
  };
  const auto note_quota = [&](std::string_view what, const Quota& from, const Quota& to) {
    if (from != to) parts.push_back(fmt::format("{} {} -> {}", what, Describe(from), Describe(to)));
  };
  const auto properties = [](QueueSettings settings) {
    settings.guaranteed = settings.max = {};
    settings.max_jobs = 0;
    return settings;
  };
  const QueueSettings& from = before.settings;
  const QueueSettings& to = after.settings;
  note(before.origin == QueueOrigin::kDynamic && after.origin != before.origin, "was dynamic");
  note(before.is_parent != after.is_parent,
       after.is_parent ? "becomes a parent" : "becomes a leaf");
  note_quota("guaranteed", from.guaranteed, to.guaranteed);
  note_quota("max", from.max, to.max);
  note(from.max_jobs != to.max_jobs,
       fmt::format("maxapplications {} -> {}", from.max_jobs, to.max_jobs));
  note(properties(from) != properties(to), "properties");
  note(before.submitters != after.submitters, "submitacl");
  note(before.admins != after.admins, "adminacl");
  note(before.limits != after.limits, "limits");
  note(before.is_parent && after.is_parent && before.child_template != after.child_template,
       "childtemplate");
  return absl::StrJoin(parts, "; ");
}

class Planner {
 public:
  Planner(const Tree& tree, const TreeChange& change) : tree_(tree), change_(change) {
    for (const QueueConfig& queue : change.config.queues) wanted_.emplace(queue.path, &queue);
  }

  TreePlan Run() {
    for (const auto& [name, leaf] : tree_.leaves()) {
      if (!leaf.IsUnused()) Settle(leaf);
    }
    CompareQueues();
    ComparePolicies();
    std::ranges::stable_sort(plan_.steps, {}, &PlanStep::path);

    plan_.next = {.config = change_.config, .revision = change_.revision};
    for (auto& [path, queue] : kept_) plan_.next.config.queues.push_back(std::move(queue));
    return std::move(plan_);
  }

 private:
  void Settle(const Leaf& leaf) {
    // The queues from the leaf up to the first that the file has.
    std::vector<const Queue*> missing;
    const Queue* anchor = leaf.queue;
    for (; !wanted_.contains(anchor->path()); anchor = anchor->parent) missing.push_back(anchor);
    std::erase_if(missing,
                  [](const Queue* queue) { return queue->config.origin == QueueOrigin::kDynamic; });
    const bool is_parent = wanted_.at(anchor->path())->is_parent;

    if (IsWithin(leaf.record.path, kPreservedQueue)) {
      for (const Queue* queue : missing) Keep(queue->config, QueueOrigin::kPreserved);
    } else if (anchor == leaf.queue) {
      if (is_parent) Preserve(leaf, "it becomes a parent");
    } else if (!is_parent) {
      Preserve(leaf, fmt::format("{} becomes a leaf", anchor->path()));
    } else if (!missing.empty() && change_.removal == Removal::kPreserve) {
      Preserve(leaf, fmt::format("{} is removed", missing.back()->path()));
    } else {
      for (const Queue* queue : missing) {
        Keep(queue->config, QueueOrigin::kRemoved);
        draining_[queue->path()] += Tree::CountsOf(leaf);
      }
    }
  }

  void Keep(QueueConfig config, QueueOrigin origin) {
    config.origin = origin;
    const std::string path = config.path;
    if (!wanted_.contains(path)) kept_.emplace(path, std::move(config));
  }

  // Its whole path is copied, so that it stays under each maximum, limit and admin that it had.
  // Guarantees stay with the file's queues.
  void Preserve(const Leaf& leaf, std::string why) {
    const std::string& top = BranchOf(tree_.root(), *leaf.queue).path();
    const auto [entry, is_new] = preserved_tops_.try_emplace(top);
    std::string& new_top = entry->second;
    for (int variant = 1; is_new && (new_top.empty() || tree_.Find(new_top) != nullptr);
         ++variant) {
      new_top = fmt::format("{}{}", kPreservedQueue, top.substr(kRootQueue.size()));
      if (variant > 1) new_top += fmt::format("~{}", variant);
    }
    const auto moved = [&](const std::string& path) { return new_top + path.substr(top.size()); };

    Keep({.path = std::string(kPreservedQueue), .is_parent = true}, QueueOrigin::kPreserved);
    for (const Queue* queue = leaf.queue; queue->parent != nullptr; queue = queue->parent) {
      QueueConfig copy = queue->config;
      copy.path = moved(copy.path);
      copy.settings.guaranteed = {};
      copy.child_template = {};
      Keep(std::move(copy), QueueOrigin::kPreserved);
    }
    plan_.moves[leaf.record.name] = moved(leaf.record.path);
    plan_.steps.push_back({.path = leaf.record.path,
                           .action = Action::kPreserve,
                           .detail = std::move(why),
                           .moved_to = moved(leaf.record.path),
                           .counts = Tree::CountsOf(leaf)});
  }

  void CompareQueues() {
    for (const auto& [path, after] : wanted_) {
      const Queue* before = tree_.Find(path);
      PlanStep step{.path = after->path, .action = Action::kChange};
      if (before == nullptr) {
        step.action = Action::kAdd;
      } else if ((before->config.origin == QueueOrigin::kRemoved) !=
                 (after->origin == QueueOrigin::kRemoved)) {
        step.action = after->origin == QueueOrigin::kRemoved ? Action::kDrain : Action::kRestore;
      }
      if (before != nullptr) step.detail = Differences(before->config, *after);
      if (step.action != Action::kChange || !step.detail.empty())
        plan_.steps.push_back(std::move(step));
    }
    for (const auto& [path, queue] : tree_.queues()) {
      if (wanted_.contains(path) || queue.config.origin != QueueOrigin::kConfigured) continue;
      if (const auto busy = draining_.find(path); busy != draining_.end()) {
        plan_.steps.push_back({.path = path, .action = Action::kDrain, .counts = busy->second});
      } else if (queue.leaf == nullptr || !plan_.moves.contains(queue.leaf->record.name)) {
        plan_.steps.push_back({.path = path, .action = Action::kRemove});
      }
    }
  }

  void ComparePolicies() {
    const TreeConfig& before = tree_.policy();
    const TreeConfig& after = change_.config;
    if (before.rules != after.rules)
      plan_.steps.push_back({.action = Action::kChange, .detail = "placementrules"});
    if (before.preemption != after.preemption ||
        before.quota_preemption != after.quota_preemption) {
      plan_.steps.push_back({.action = Action::kChange, .detail = "preemption"});
    }
    if (before.node_sort != after.node_sort)
      plan_.steps.push_back({.action = Action::kChange, .detail = "nodesortpolicy"});
  }

  const Tree& tree_;
  const TreeChange& change_;
  std::map<std::string_view, const QueueConfig*> wanted_;
  std::map<std::string, QueueConfig> kept_;  // In order of path, which puts parents first.
  std::map<std::string, QueueCounts> draining_;
  std::map<std::string, std::string> preserved_tops_;
  TreePlan plan_;
};

}  // namespace

TreePlan Plan(const Tree& tree, const TreeChange& change) { return Planner(tree, change).Run(); }

}  // namespace muster::core
