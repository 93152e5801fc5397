// A job's ties to the tree: its leaf, its place in the lanes, and what it is charged.
#include "core/jobs/job_book.h"
#include "core/queues/plan.h"
#include "core/queues/smallest.h"

namespace muster::core {

void JobBook::Attach(Job& job, Leaf& leaf) {
  job.leaf = &leaf;
  job.record.leaf = leaf.record.name;
  job.turn = ++turns_;
  ++leaf.jobs;
  if (job.record.build) open_builds_.insert(job.record.id);
  CountRouting(job, +1);
  JoinRound(job.record, leaf);
}

void JobBook::Detach(Job& job) {
  CountRouting(job, -1);
  Leaf& leaf = *std::exchange(job.leaf, nullptr);
  job.record.queue = leaf.record.path;
  job.record.leaf.clear();
  if (job.record.build) open_builds_.erase(job.record.id);
  if (--leaf.jobs == 0) tree_.SweepLater(leaf);
}

Precedence JobBook::PrecedenceOf(const Job& job) const {
  const QueueSettings& settings = job.leaf->queue->settings();
  if (settings.order == JobOrder::kFair) {
    return Precedence::Of(job.record.priority, DominantShare(job.used, tree_.capacity()),
                          settings.priority_first, job.turn);
  }
  if (settings.order == JobOrder::kSmallest)
    return SmallestFirst(job.record, settings.priority_first);
  return settings.priority_first ? Precedence::Of(job.record.priority, 0, true, 0) : Precedence();
}

void JobBook::SetListed(Job& job, Group& group, bool listed) {
  if (job.record.gang && group.tasks.first > 0) return;
  listed ? sorter_.List(job, group) : sorter_.Unlist(job, group);
}

void JobBook::SetListed(Job& job, bool listed) {
  if (listed) job.listing = {.precedence = PrecedenceOf(job), .is_active = job.attempts > 0};
  for (Group& group : job.groups) {
    if (group.ready > 0) SetListed(job, group, listed);
  }
}

void JobBook::Relist(Job& job) {
  if (job.ready == 0 || job.listing == Job::Listing{PrecedenceOf(job), job.attempts > 0}) return;
  SetListed(job, false);
  SetListed(job, true);
}

void JobBook::Charge(Job& job, const Resources& resources, int sign) {
  const bool was_active = job.attempts > 0;
  job.attempts += sign;
  job.leaf->attempts += sign;
  Add(job.used, resources, sign);
  if (sign > 0) job.turn = ++turns_;
  tree_.Charge(*job.leaf, job.owner,
               {.resources = resources, .jobs = was_active == (job.attempts > 0) ? 0 : 1}, sign);
  Relist(job);
}

Result<> JobBook::CheckMove(Job& job, const std::string& queue) {
  if (job.leaf == nullptr) return {};
  return CheckRoomFor(queue, job.ready + job.arriving, job.held());
}

// What it had ready lines up again, since the new queue has its own limit.
void JobBook::Move(Job& job, const std::string& queue) {
  Touch(job);
  if (job.leaf == nullptr) {
    job.record.queue = queue;
    return;
  }
  Unpark(job);
  for (Group& group : job.groups) {
    const Before before(group);
    group.ready = 0;
    Recount(job, group, before);
  }
  job.leaf->arriving -= job.arriving;
  job.leaf->line.erase(job.rank());
  job.leaf->parkable.erase(job.rank());
  Detach(job);
  Attach(job, tree_.LeafAt(queue));
  job.leaf->arriving += job.arriving;
  UpdateLine(job);
}

std::vector<PlanStep> JobBook::ApplyTree(const TreeChange& change, AttemptId next_attempt) {
  const auto order_of = [](const Leaf& leaf) {
    return std::pair(leaf.queue->settings().order, leaf.queue->settings().priority_first);
  };
  Sweep();
  std::vector<std::pair<JobOrder, bool>> orders;
  for (const auto& [name, leaf] : tree_.leaves()) orders.push_back(order_of(leaf));

  TreePlan plan = Plan(tree_, change);
  tree_.Replace(std::move(plan.next), plan.moves, next_attempt);

  // Only a change of a leaf's own order has to visit its jobs.
  std::vector<JobId> reordered;
  for (auto before = orders.begin(); auto& [name, leaf] : tree_.leaves()) {
    if (leaf.CouldAdmit()) backed_up_.emplace(leaf.id, &leaf);
    if (*before++ == order_of(leaf)) continue;
    for (const auto& [key, lane] : leaf.lanes.all()) {
      for (const LaneEntry& entry : lane) reordered.push_back(entry.job);
    }
  }
  for (const JobId id : reordered) Relist(jobs_.at(id));
  return std::move(plan.steps);
}

void JobBook::Sweep() {
  for (const LeafId dropped : tree_.Sweep()) backed_up_.erase(dropped);
}

}  // namespace muster::core
