// Checks the tree against one that is built afresh from its record and from every attempt.
#include <algorithm>

#include "core/audit/audit.h"

namespace muster::core {
namespace {

Result<> Compare(const Queue& queue, const Queue& fresh) {
  MUSTER_AUDIT(queue.config == fresh.config && queue.draining == fresh.draining);
  MUSTER_AUDIT(queue.guaranteed == fresh.guaranteed && queue.weight_millis == fresh.weight_millis);
  MUSTER_AUDIT(queue.load == fresh.load && queue.shapes == fresh.shapes);
  MUSTER_AUDIT(queue.users.accounts == fresh.users.accounts &&
               queue.groups.accounts == fresh.groups.accounts);
  if (queue.leaf == nullptr) return {};
  const Leaf& leaf = *queue.leaf;
  MUSTER_AUDIT(fresh.leaf != nullptr && leaf.queue == &queue && !queue.config.is_parent);
  MUSTER_AUDIT(leaf.record == fresh.leaf->record && leaf.record.path == queue.path());
  MUSTER_AUDIT(leaf.max_ready == fresh.leaf->max_ready &&
               leaf.max_arrivals == fresh.leaf->max_arrivals);
  MUSTER_AUDIT(leaf.lanes == fresh.leaf->lanes && leaf.load == fresh.leaf->load &&
               leaf.accounts == fresh.leaf->accounts);
  MUSTER_AUDIT(leaf.attempts == fresh.leaf->attempts && leaf.prefetched == fresh.leaf->prefetched);
  return {};
}

Result<> AddJob(const Core::Parts& parts, const Job& job, Tree& fresh) {
  Leaf& leaf = fresh.LeafNamed(job.record.leaf);
  Resources used;
  for (const auto& [task, placed] : job.placed) {
    const Attempt& attempt = parts.roster[placed.worker].attempts.at(placed.attempt);
    const Resources& resources = parts.shapes[attempt.shape].resources;
    used += resources;
    ++leaf.attempts;
    if (!attempt.status.has_slot) {
      Count(leaf.prefetched, {attempt.priority, attempt.shape}, +1);
      Tree::Mark(leaf, &Load::prefetched, resources, +1);
    } else if (attempt.status.stop != StopCause::kNone) {
      Tree::Mark(leaf, &Load::stopping, resources, +1);
    }
  }
  fresh.Charge(leaf, job.owner, {.resources = used, .jobs = job.placed.empty() ? 0 : 1}, +1);
  for (const Group& group : job.groups) {
    if (!job.IsListed(group)) continue;
    LaneKey key = job.LaneOf(group);
    LaneEntry entry = job.EntryOf(group);
    fresh.List(leaf, key, entry);
    const Sorted* sorted = job.SortedOf(group);
    for (const Side side : kSides) {
      if (sorted == nullptr || sorted->sides[side].empty()) continue;
      key.part = LaneKey::Part::kSide;
      key.shape = job.RouteOf(group).shapes[side];
      entry.task = sorted->sides[side].First();
      fresh.List(leaf, key, entry);
    }
  }
  MUSTER_AUDIT(used == job.used && job.attempts == std::ssize(job.placed));
  MUSTER_AUDIT(job.ready == 0 || job.listing.is_active == !job.placed.empty());
  return {};
}

}  // namespace

Result<> Audit::RecountOrder(const Tree& tree, const Queue& queue) {
  absl::btree_map<Standing, Queue*> order;
  Tally<std::int32_t> priorities;
  Account used = queue.leaf != nullptr ? queue.leaf->load.used : Account();
  for (const auto& [id, child] : queue.children) {
    used.Add(child->load.used, +1);
    MUSTER_AUDIT(child->standing == tree.StandingOf(*child));
    if (!child->standing) continue;
    MUSTER_AUDIT(child->demotion == Demotion());
    order.emplace(*child->standing, child);
    ++priorities[child->standing->priority];
  }
  MUSTER_AUDIT(used == queue.load.used);
  MUSTER_AUDIT(order == queue.order && priorities == queue.priorities);
  MUSTER_AUDIT(queue.config.origin == QueueOrigin::kConfigured || queue.parent == nullptr ||
               queue.paused || queue.leaf != nullptr || !queue.children.empty());
  return {};
}

Result<> Audit::RecountTree(const Core::Parts& parts, ShapeUses& uses) {
  const Tree& tree = parts.tree;
  Tree fresh(parts.config, parts.now, parts.shapes, parts.owners, tree.Record());
  for (const auto& [name, leaf] : tree.leaves()) fresh.RestoreLeaf(leaf.record);
  for (const auto& [path, queue] : tree.queues()) {
    if (queue.paused) fresh.Ensure(path, queue.config.is_parent);
  }

  Tally<OwnerId> owners;
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    ++owners[job.owner];
    if (job.leaf == nullptr) continue;
    MUSTER_TRY(AddJob(parts, job, fresh));
    // In fair order a job's share is as of its last change, so only other orders can be recomputed.
    MUSTER_AUDIT(job.ready == 0 || job.leaf->queue->settings().order == JobOrder::kFair ||
                 job.listing.precedence == parts.jobs.PrecedenceOf(job));
  }
  std::map<WorkerId, Resources> claimed;
  for (const Preemptor::Claim& claim : parts.preemptor.claims_) {
    const Resources& resources = parts.shapes[claim.lane.shape].resources;
    Leaf& leaf = fresh.LeafNamed(claim.leaf->record.name);
    fresh.Charge(leaf, claim.lane.owner,
                 {.resources = resources, .jobs = claim.lane.job_is_active ? 0 : 1}, +1);
    Tree::Mark(leaf, &Load::claimed, resources, +1);
    for (const Seat& seat : claim.seats) {
      claimed[seat.worker] += parts.shapes[seat.shape].resources;
      ++uses[seat.shape];
    }
    ++uses[claim.lane.shape];
    ++owners[claim.lane.owner];
  }
  Resources capacity;
  for (const auto& [id, worker] : parts.roster.workers_) {
    MUSTER_AUDIT(worker.claimed == claimed[id]);
    if (!worker.status.lost_at) capacity += worker.profile->capacity;
  }
  MUSTER_AUDIT(capacity == tree.capacity() && owners.size() == parts.owners.size());
  for (const auto& [owner, count] : owners) {
    MUSTER_AUDIT(parts.owners.Uses(owner) == count);
  }

  MUSTER_AUDIT(fresh.queues().size() == tree.queues().size());
  for (const auto& [path, queue] : tree.queues()) {
    MUSTER_AUDIT(fresh.Find(path) != nullptr);
    MUSTER_TRY(Compare(queue, *fresh.Find(path)));
    MUSTER_TRY(RecountOrder(tree, queue));
  }
  return {};
}

}  // namespace muster::core
