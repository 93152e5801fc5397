#include "core/audit/audit.h"

#include <algorithm>

namespace muster::core {
namespace {

// Each open task is in exactly one place, and the job's sums are those of its groups.
Result<> RecountTasks(const Job& job) {
  TaskSet open = job.backing_off;
  std::uint32_t places = open.size() + static_cast<std::uint32_t>(job.placed.size());
  std::uint32_t ready = 0;
  std::uint32_t arriving = 0;
  for (const auto& [task, placed] : job.placed) open.Insert(Only(task));
  for (const Group& group : job.groups) {
    MUSTER_AUDIT(group.ready <= group.pending.size());
    for (const TaskRange range : group.pending.Within(group.tasks)) open.Insert(range);
    places += group.pending.size();
    ready += group.ready;
    arriving += group.arriving();
  }
  MUSTER_AUDIT(open == job.ledger.open && places == open.size());
  MUSTER_AUDIT(ready == job.ready && arriving == job.arriving);
  const bool lingers = job.record.build && job.record.build->closes_at;
  MUSTER_AUDIT(open.empty() == (lingers || job.record.phase >= Phase::kDone));
  for (const auto& [task, footprint] : job.footprints)
    MUSTER_AUDIT(!job.record.build || open.Contains(task));
  MUSTER_AUDIT(!job.record.gang || ready + arriving == 0 ||
               std::max(ready, arriving) == job.record.tasks);
  MUSTER_AUDIT(!job.held() || (ready == 0 && job.placed.empty()));
  return {};
}

void AddToLeaf(const Job& job, Leaf& leaf) {
  ++leaf.jobs;
  ++leaf.deployments[job.record.routing.deployment];
  leaf.ready += job.ready;
  if (job.record.phase == Phase::kParked) leaf.parking.insert(job.rank());
  if (job.record.phase != Phase::kLive) return;
  leaf.arriving += job.arriving;
  if (job.arriving > 0 && !job.held()) leaf.line.insert(job.rank());
}

Result<> RecountAttempts(const Worker& worker, const Shapes& shapes, const JobBook& jobs) {
  Worker sums{.free = worker.profile->capacity, .cards = Cards(worker.profile->capacity)};
  for (const auto& [id, attempt] : worker.attempts) {
    const Job* job = jobs.Find(attempt.job);
    MUSTER_AUDIT(job != nullptr && job->placed.contains(attempt.task));
    const Placed placed = job->placed.at(attempt.task);
    MUSTER_AUDIT(placed.attempt == id && placed.worker == worker.id);
    MUSTER_AUDIT(attempt.status.has_slot || !attempt.status.started);
    sums.cards.Add(attempt.cards, shapes[attempt.shape].resources.gpu_millis, -1);
    sums.started += attempt.status.started ? 1 : 0;
    if (attempt.status.has_slot) {
      sums.free -= shapes[attempt.shape].resources;
    } else {
      sums.prefetched.insert(id);
      ++sums.prefetched_shapes[attempt.shape];
      sums.recalled += attempt.recalled ? 1 : 0;
    }
  }
  MUSTER_AUDIT(sums.free == worker.free && sums.cards == worker.cards);
  MUSTER_AUDIT(sums.started == worker.started);
  MUSTER_AUDIT(sums.prefetched == worker.prefetched && sums.recalled == worker.recalled);
  MUSTER_AUDIT(sums.prefetched_shapes == worker.prefetched_shapes);
  return {};
}

}  // namespace

Result<> Audit::RecountJobs(const JobBook& book) {
  using Kind = JobBook::Timer::Kind;
  std::map<std::string, Leaf> leaves;
  Timers<WallTime, JobBook::Timer> timers;
  absl::btree_set<std::pair<JobId, JobId>> dependants;
  absl::btree_set<JobId> builds;
  for (const auto& [id, job] : book.jobs_.List()) {
    MUSTER_TRY(RecountTasks(job));
    MUSTER_AUDIT((job.leaf == nullptr) == (job.record.phase >= Phase::kDone));
    if (job.leaf != nullptr) AddToLeaf(job, leaves[job.record.leaf]);
    if (job.record.phase != Phase::kLive) continue;
    for (const JobId dependency : job.record.waiting_on) dependants.emplace(dependency, id);
    if (job.record.not_before) timers.Set(*job.record.not_before, {Kind::kDelay, id});
    if (job.record.start_deadline && !job.too_late_to_start) {
      timers.Set(*job.record.start_deadline, {Kind::kStartDeadline, id});
    }
    if (job.record.build) builds.insert(id);
    if (job.record.build && job.record.build->closes_at)
      timers.Set(*job.record.build->closes_at, {Kind::kLinger, id});
    for (const auto& [task, tries] : job.ledger.tries) {
      if (job.backing_off.Contains(task)) timers.Set(*tries.retry_at, {Kind::kBackoff, id, task});
    }
  }

  MUSTER_AUDIT(timers == book.timers_);
  MUSTER_AUDIT(dependants == book.dependants_ && builds == book.open_builds_);
  for (const auto& [name, leaf] : book.tree_.leaves()) {
    const Leaf& sums = leaves[name];
    MUSTER_AUDIT(sums.jobs == leaf.jobs && sums.deployments == leaf.deployments &&
                 !leaf.IsUnused());
    MUSTER_AUDIT(sums.ready == leaf.ready && sums.arriving == leaf.arriving);
    MUSTER_AUDIT(sums.line == leaf.line && sums.parking == leaf.parking);
    MUSTER_AUDIT(std::ranges::includes(leaf.line, leaf.parkable));
    MUSTER_AUDIT(leaf.parking.empty() || *leaf.parking.begin() >= leaf.parked_from);
    MUSTER_AUDIT(book.backed_up_.contains(leaf.id) || !leaf.CouldAdmit());
  }
  return {};
}

Result<> Audit::RecountWorkers(const Roster& roster, ShapeUses& uses) {
  WorkerIndex index(roster.shapes_);
  index.SetNodeSort(roster.tree_.policy().node_sort);
  Tally<ShapeId> prefetched;
  absl::btree_set<WorkerId> prefetchers;
  Tally<std::int32_t> priorities;
  Tally<JobId> placed;
  Tally<JobId> running;
  std::size_t leases = 0;
  std::size_t sessions = 0;
  for (const auto& [id, worker] : roster.workers_) {
    MUSTER_TRY(RecountAttempts(worker, roster.shapes_, roster.jobs_));
    MUSTER_AUDIT(!worker.status.lost_at || (worker.attempts.empty() && !worker.session));
    index.Update(worker);
    SetMembership(prefetchers, id, !worker.prefetched.empty());
    leases += worker.status.lost_at ? 0 : 1;
    sessions += worker.session ? 1 : 0;
    for (const auto& [attempt_id, attempt] : worker.attempts) {
      ++uses[attempt.shape];
      ++placed[attempt.job];
      if (attempt.status.started) ++running[attempt.job];
      if (attempt.status.has_slot) continue;
      ++priorities[attempt.priority];
      ++prefetched[attempt.shape];
    }
  }
  MUSTER_AUDIT(index.classes() == roster.index_.classes());
  MUSTER_AUDIT(prefetchers == roster.prefetchers_ && priorities == roster.prefetched_priorities_);
  MUSTER_AUDIT(prefetched == roster.prefetched_shapes_);
  MUSTER_AUDIT(leases == roster.leases_.size() && sessions == roster.by_session_.size());
  MUSTER_AUDIT(roster.by_name_.size() == roster.workers_.size());
  for (const auto& [id, job] : roster.jobs_.jobs_.List()) {
    MUSTER_AUDIT(placed[id] == std::ssize(job.placed) && running[id] == job.running);
  }
  return {};
}

Result<> Audit::Recount(const Core& core) {
  const Core::Parts& parts = core.parts();
  ShapeUses uses;
  MUSTER_TRY(RecountJobs(parts.jobs));
  MUSTER_TRY(RecountRoutes(parts, uses));
  MUSTER_TRY(RecountSides(parts));
  MUSTER_TRY(RecountVersions(parts));
  MUSTER_TRY(RecountWorkers(parts.roster, uses));
  MUSTER_TRY(RecountTree(parts, uses));
  MUSTER_TRY(RecountStates(parts));
  MUSTER_TRY(RecountFleets(parts));
  MUSTER_AUDIT(uses.size() == parts.shapes.size());
  for (const auto& [shape, count] : uses) {
    MUSTER_AUDIT(parts.shapes.Uses(shape) == count);
  }
  return {};
}

Snapshot Audit::DurableState(const Core& core) {
  const Core::Parts& parts = core.parts();
  Snapshot snapshot{
      .counters = parts.counters, .tree = parts.tree.Record(), .cordons = parts.roster.cordons()};
  for (const auto& [name, leaf] : parts.tree.leaves()) {
    if (leaf.record.IsStored()) snapshot.queues.push_back(leaf.record);
  }
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    if (job.record.phase != Phase::kLive) continue;
    StoredJob& stored = snapshot.live_jobs.emplace_back(StoredJob{
        .record = job.CurrentRecord(), .ledger = job.ledger, .key_hashes = job.key_hashes});
    for (const Group& group : job.groups) {
      stored.groups.push_back({.job = id,
                               .first = group.tasks.first,
                               .count = group.tasks.size(),
                               .policy = *group.policy});
    }
  }
  std::ranges::sort(snapshot.live_jobs, {}, [](const StoredJob& job) { return job.record.id; });
  for (const auto& [name, id] : parts.roster.by_name_) {
    snapshot.workers.push_back(parts.roster.RecordOf(parts.roster[id]));
  }
  for (const auto& [name, record] : parts.deployments.records())
    snapshot.deployments.push_back(record);
  for (const auto& [target, record] : parts.deployments.versions())
    snapshot.versions.push_back(record);
  for (const auto& [name, fleet] : parts.fleets.fleets_) {
    snapshot.fleets.push_back(fleet.record);
    for (const auto& [worker, member] : fleet.members) snapshot.members.push_back(member.record);
  }
  std::ranges::sort(snapshot.members, {}, &MemberRecord::name);
  return snapshot;
}

bool Audit::HoldsNoWork(const Core& core) {
  const Core::Parts& parts = core.parts();
  return parts.jobs.jobs_.empty() && parts.tree.leaves().empty() &&
         parts.preemptor.claims_.empty() && parts.jobs.routes().all().empty() &&
         parts.jobs.sorter_.frontiers_.empty() && parts.owners.size() == 0 &&
         parts.jobs.timers_.size() == 0 && parts.jobs.evictions_.empty() &&
         parts.shapes.size() == 0;
}

}  // namespace muster::core
