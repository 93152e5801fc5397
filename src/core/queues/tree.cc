// How queues and leaves come, move and go.
#include "core/queues/tree.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

namespace muster::core {

Tree::Tree(const Config& config, const Now& now, const Shapes& shapes, const Owners& owners,
           TreeRecord record)
    : config_(config), now_(now), shapes_(shapes), owners_(owners) {
  Build(std::move(record));
}

void Tree::Build(TreeRecord record) {
  has_guarantees_ = has_offsets_ = false;
  for (QueueConfig& config : std::exchange(record.config.queues, {})) Add(std::move(config));
  root_ = &queues_.find(kRootQueue)->second;
  policy_ = std::move(record.config);
  revision_ = record.revision;
  for (auto& [path, queue] : queues_) PassGuaranteeUp(queue, +1);
  for (auto& [path, queue] : queues_) {
    if (queue.config.is_parent) Weigh(queue);
  }
}

Queue& Tree::Add(QueueConfig config) {
  auto& [path, queue] = *queues_.try_emplace(config.path).first;
  by_path_[path] = &queue;
  queue.id = TakeNext(next_queue_);
  queue.config = std::move(config);
  const QueueSettings& settings = queue.settings();
  for (const Limit& limit : queue.config.limits) {
    for (const std::string& user : limit.users) queue.users.limits.emplace(user, &limit);
    for (const std::string& group : limit.groups) queue.groups.limits.emplace(group, &limit);
  }
  queue.guaranteed = settings.guaranteed;
  queue.draining = queue.config.origin >= QueueOrigin::kRemoved;
  queue.has_limits = !queue.config.limits.empty();
  queue.has_bounds = queue.has_limits || !settings.max.empty() || settings.max_jobs > 0;
  queue.has_guarantee = !settings.guaranteed.empty();
  queue.has_rate = settings.start_interval > Duration(0);
  has_guarantees_ |= queue.has_guarantee;
  has_offsets_ |= settings.priority_offset != 0 || settings.priority_fence;
  if (queue.path() == kRootQueue) return queue;

  Queue& parent = *(queue.parent = &queues_.find(ParentOf(queue.path()))->second);
  parent.children.emplace(queue.id, &queue);
  queue.depth = parent.depth + 1;
  queue.draining |= parent.draining;
  queue.has_limits |= parent.has_limits;
  queue.has_bounds |= parent.has_bounds;
  queue.has_guarantee |= parent.has_guarantee;
  queue.has_rate |= parent.has_rate;
  return queue;
}

Queue& Tree::Ensure(std::string_view path, bool is_parent) {
  if (const auto found = queues_.find(path); found != queues_.end()) return found->second;
  const Queue& parent = Ensure(ParentOf(path), /*is_parent=*/true);
  QueueConfig config{
      .path = std::string(path), .is_parent = is_parent, .origin = QueueOrigin::kDynamic};
  (is_parent ? config.child_template : config.settings) = parent.config.child_template;
  Queue& queue = Add(std::move(config));
  queue.weight_millis = parent.dynamic_weight_millis;
  if (is_parent) Weigh(queue);
  PassGuaranteeUp(queue, +1);
  return queue;
}

const Queue* Tree::Find(std::string_view path) const {
  const auto found = by_path_.find(path);
  return found == by_path_.end() ? nullptr : found->second;
}

const Queue& Tree::Nearest(std::string_view path) const {
  for (; !path.empty(); path = ParentOf(path)) {
    if (const Queue* queue = Find(path)) return *queue;
  }
  return root();
}

Result<> Tree::CheckOpen(std::string_view path) const {
  const Queue& nearest = Nearest(path);
  const bool exists = nearest.path() == path;
  if (IsWithin(path, kPreservedQueue)) {
    return Fail(Code::kConflict, "{} only holds jobs that a change of the tree has moved",
                kPreservedQueue);
  }
  if (nearest.draining)
    return Fail(Code::kConflict, "{} is draining, and takes no new jobs", nearest.path());
  if (exists && nearest.config.is_parent) {
    return Fail(Code::kInvalid, "{} is a parent, and only the leaves below it hold jobs", path);
  }
  if (!exists && !nearest.config.is_parent) {
    return Fail(Code::kConflict, "{} is a leaf, so there can be no {} below it", nearest.path(),
                path);
  }
  if (nearest.leaf == nullptr && leaves_.size() >= kMaxQueues) {
    return Fail(Code::kExhausted, "{} queues have work already; submit to one of those",
                kMaxQueues);
  }
  return {};
}

void Tree::Hang(Leaf& leaf) {
  // Only a store that has lost its tree, or a row, to a repair has a leaf that does not fit.
  const Queue& nearest = Nearest(leaf.record.path);
  if (nearest.config.is_parent == (nearest.path() == leaf.record.path) || nearest.leaf != nullptr) {
    leaf.record.path = fmt::format("{}.{}~0", kPreservedQueue,
                                   absl::StrReplaceAll(leaf.record.name, {{".", "_dot_"}}));
    Touch(leaf);
  }
  Queue& queue = Ensure(leaf.record.path, /*is_parent=*/false);
  queue.leaf = &leaf;
  leaf.queue = &queue;
  leaf.max_ready = queue.settings().max_ready.value_or(config_.max_ready);
  leaf.max_arrivals = queue.settings().max_arrivals.value_or(config_.max_arrivals);
  CarryUp(leaf);
  MarkStale(queue);
}

Leaf& Tree::RestoreLeaf(QueueRecord record) {
  Leaf& leaf = leaves_[record.name];
  leaf.id = TakeNext(next_leaf_);
  leaf.record = std::move(record);
  leaf.granted_since = now_.mono;
  Hang(leaf);
  SweepLater(leaf);
  return leaf;
}

Leaf& Tree::LeafNamed(const std::string& name) {
  const auto found = leaves_.find(name);
  return found != leaves_.end() ? found->second : RestoreLeaf({.name = name, .path = name});
}

Leaf& Tree::LeafAt(const std::string& path) {
  if (const Queue* queue = Find(path); queue != nullptr && queue->leaf != nullptr)
    return *queue->leaf;
  std::string name = path;
  for (int variant = 2; leaves_.contains(name); ++variant)
    name = fmt::format("{}~{}", path, variant);
  Leaf& leaf = RestoreLeaf({.name = name, .path = path});
  if (leaf.record.IsStored()) Touch(leaf);
  return leaf;
}

void Tree::Replace(TreeRecord record, const std::map<std::string, std::string>& moves,
                   AttemptId next_attempt) {
  const Queues old = std::exchange(queues_, {});
  by_path_.clear();
  stale_.clear();
  pauses_ = {};
  Build(std::move(record));
  for (auto& [name, leaf] : leaves_) {
    if (const auto move = moves.find(name); move != moves.end()) {
      leaf.record.path = move->second;
      leaf.record.shielded_below = next_attempt;
      Touch(leaf);
    }
    Hang(leaf);
  }
  // Applying a file again and again must not get round a rate, or put off a preemption.
  for (auto& [path, queue] : queues_) {
    const auto before = old.find(path);
    if (before == old.end()) continue;
    queue.over_max_since = before->second.over_max_since;
    queue.next_start_at =
        std::min(before->second.next_start_at, now_.mono + queue.settings().start_interval);
    Pause(queue);
  }
  dirty_ = true;
}

std::vector<LeafId> Tree::Sweep() {
  std::vector<LeafId> dropped;
  bool has_shrunk = false;
  Refresh();
  for (const std::string& path : std::exchange(maybe_unused_, {})) {
    const auto found = queues_.find(path);
    if (found == queues_.end()) continue;
    Queue& queue = found->second;
    if (queue.leaf != nullptr && queue.leaf->IsUnused()) {
      const Leaf& leaf = *std::exchange(queue.leaf, nullptr);
      dropped.push_back(leaf.id);
      const std::string name = leaf.record.name;
      if (leaf.record.IsStored()) dirty_leaves_[name] = {.name = name, .path = name};
      leaves_.erase(name);
    }
    has_shrunk |= Prune(queue);
  }
  // Their siblings' weights were relative to them.
  if (has_shrunk) {
    Replace(Record(), {}, {});
    Refresh();
  }
  return dropped;
}

// Returns whether a stored queue went.
bool Tree::Prune(Queue& queue) {
  // A dynamic queue outlives its last job until its rate would allow another.
  const QueueOrigin origin = queue.config.origin;
  if (origin == QueueOrigin::kConfigured || &queue == root_ || queue.leaf != nullptr ||
      !queue.children.empty() || (queue.paused && origin == QueueOrigin::kDynamic)) {
    return false;
  }
  Queue& parent = *queue.parent;
  PassGuaranteeUp(queue, -1);
  parent.children.erase(queue.id);
  by_path_.erase(queue.path());
  queues_.erase(queues_.find(queue.path()));
  for (Queue* above = &parent; above != root_; above = above->parent) Restand(*above);
  return Prune(parent) || origin != QueueOrigin::kDynamic;
}

TreeRecord Tree::Record() const {
  TreeRecord record{.config = policy_, .revision = revision_};
  for (const auto& [path, queue] : queues_) {
    if (queue.config.origin != QueueOrigin::kDynamic) record.config.queues.push_back(queue.config);
  }
  return record;
}

void Tree::Flush(Changes& changes) {
  for (auto& [name, record] : dirty_leaves_) changes.queues.push_back(std::move(record));
  dirty_leaves_.clear();
  if (std::exchange(dirty_, false)) changes.tree = Record();
}

}  // namespace muster::core
