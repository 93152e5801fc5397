// How jobs enter memory, get written, and leave.
#include "core/jobs/job_book.h"

namespace muster::core {

void JobBook::RestoreQueue(QueueRecord record) {
  Leaf& leaf = tree_.RestoreLeaf(std::move(record));
  if (leaf.record.parked_jobs == 0) return;
  leaf.parked_from = kFirstRank;
  backed_up_.emplace(leaf.id, &leaf);
}

void JobBook::AddGroup(Job& job, const GroupRecord& record) {
  if (!last_policy_ || *last_policy_ != record.policy) {
    last_policy_ = std::make_shared<const Policy>(record.policy);
    last_route_.reset();
  }
  job.groups.push_back({.tasks = {.first = record.first, .end = record.first + record.count},
                        .policy = last_policy_});
}

void JobBook::LineUp(Job& job, Leaf* leaf, const TaskSet& pending, bool is_ready) {
  job.owner = owners_.Acquire(job.record.owner);
  if (leaf != nullptr) Attach(job, *leaf);
  AcquireRoutes(job);
  for (Group& group : job.groups) {
    const Before before(group);
    for (const TaskRange range : pending.Within(group.tasks)) group.pending.Insert(range);
    if (is_ready) group.ready = group.pending.size();
    if (leaf != nullptr) Recount(job, group, before);
  }
}

Job& JobBook::Restore(StoredJob&& stored, const std::vector<TaskIndex>& placed) {
  Job& job = jobs_.Add(stored.record.id);
  job.record = std::move(stored.record);
  job.ledger = std::move(stored.ledger);
  job.key_hashes = std::move(stored.key_hashes);

  TaskSet pending = job.ledger.open;
  for (const TaskIndex task : placed) pending.Erase(Only(task));
  for (const auto& [task, tries] : job.ledger.tries) {
    if (!tries.retry_at || !pending.Contains(task)) continue;
    pending.Erase(Only(task));
    job.backing_off.Insert(Only(task));
    timers_.Set(*tries.retry_at,
                {.kind = Timer::Kind::kBackoff, .job = job.record.id, .task = task});
  }

  job.groups.reserve(stored.groups.size());
  for (const GroupRecord& record : stored.groups) AddGroup(job, record);
  Leaf* leaf = job.record.phase < Phase::kDone ? &tree_.LeafNamed(job.record.leaf) : nullptr;
  // One that was wholly in the ready queue keeps its place there.
  const bool was_ready = job.record.phase == Phase::kLive && !job.held() &&
                         job.record.counts.queued == job.record.tasks && placed.empty();
  LineUp(job, leaf, pending, was_ready && leaf->ready + job.record.tasks <= leaf->max_ready);

  if (job.record.phase == Phase::kLive) {
    Watch(job);
    TouchCounts(job);
    return job;
  }
  if (job.record.phase == Phase::kParked) {
    job.leaf->arriving -= job.arriving;  // The queue's record counts them already.
    job.leaf->parking.insert(job.rank());
  }
  evictions_.emplace_back(batch_, job.record.id);
  return job;
}

void JobBook::RestorePlaced(Job& job, TaskIndex task, Placed placed, bool started) {
  job.placed.emplace(task, placed);
  if (started) ++job.running;
}

void JobBook::Expire(JobRecord record) {
  record.phase = Phase::kExpired;
  Touch(Restore({.record = std::move(record)}));
}

void JobBook::Touch(Job& job) {
  job.changed = true;
  TouchCounts(job);
}

// So that admitting every job again after a restart does not rewrite them all.
void JobBook::TouchCounts(Job& job) {
  if (!std::exchange(job.dirty, true)) dirty_jobs_.push_back(job.record.id);
}

void JobBook::Flush(Changes& changes) {
  changes.jobs.reserve(dirty_jobs_.size());
  for (const JobId id : dirty_jobs_) {
    Job& job = jobs_.at(id);
    job.dirty = false;
    if (job.record.build) DropEndedGroups(job);
    const TaskCounts stored = std::exchange(job.record.counts, job.Counts());
    if (!std::exchange(job.changed, false) && stored == job.record.counts) continue;
    job.last_batch = batch_;
    changes.jobs.emplace_back(job.CurrentRecord(), std::exchange(job.new_events, {}),
                              std::exchange(job.newly_consumed, {}));
    if (job.record.phase != Phase::kLive) evictions_.emplace_back(batch_, id);
  }
  dirty_jobs_.clear();
  changes.groups = std::exchange(dirty_groups_, {});
  changes.waits = std::exchange(waits_, {});
  Sweep();
  tree_.Flush(changes);
  ++batch_;
}

void JobBook::Committed(std::uint64_t batch) {
  for (; !evictions_.empty() && evictions_.front().first <= batch; evictions_.pop_front()) {
    Job* job = Find(evictions_.front().second);
    if (job != nullptr && job->record.phase != Phase::kLive && !job->dirty &&
        job->last_batch <= batch) {
      Evict(*job);
    }
  }
}

void JobBook::Evict(Job& job) {
  if (job.record.gang) routes_.Release(*job.gang_route);
  for (const Group& group : job.groups) routes_.Release(*group.route);
  owners_.Release(job.owner);
  if (job.leaf != nullptr) {
    job.leaf->parking.erase(job.rank());
    Detach(job);
  }
  jobs_.Erase(job.record.id);
}

}  // namespace muster::core
