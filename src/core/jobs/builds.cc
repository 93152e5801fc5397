// Builds: jobs that gain tasks while they run.
#include <algorithm>

#include "base/limits.h"
#include "core/jobs/job_book.h"
#include "core/queues/smallest.h"

namespace muster::core {

Result<TaskIndex> JobBook::Extend(Job& job, NewJob action) {
  JobRecord& record = job.record;
  Policy& policy = action.groups.front().policy;
  if (!record.build) return Fail(Code::kConflict, "job {} is not a build", Number(record.id));
  if (record.build->cancelled)
    return Fail(Code::kCancelled, "the build was cancelled, as job {}", Number(record.id));
  if (record.tasks == kMaxTasksPerJob)
    return Fail(Code::kInvalid, "a build can have at most {} actions; split it", kMaxTasksPerJob);
  MUSTER_TRY(CheckShape(policy, record.routing));
  MUSTER_TRY(job.leaf != nullptr ? CheckRoomIn(*job.leaf, 1, /*held=*/false)
                                 : CheckRoomFor(action.queue, 1, /*held=*/false));
  if (job.leaf == nullptr) Attach(job, tree_.LeafAt(action.queue));
  Unwatch(job);
  record.build->closes_at.reset();
  record.phase = Phase::kLive;
  record.finished_at = {};

  const TaskIndex task = record.tasks++;
  // In the order `smallest` it falls back as it grows, so a long build does not hold up a short
  // one.
  action.groups.front().count = record.tasks;
  record.handicap = std::max(record.handicap, HandicapOf(action.groups, tree_.capacity()));
  Relist(job);

  if (*job.groups.back().policy != policy) {
    job.groups.push_back({.tasks = {.first = task, .end = task},
                          .policy = std::make_shared<const Policy>(policy),
                          .route = &routes_.Acquire(Request::Of(ShapeOf(policy), record.routing))});
  }
  Group& group = job.groups.back();
  const Before before(group);
  ++group.tasks.end;
  group.pending.Insert(Only(task));
  job.ledger.open.Insert(Only(task));
  Recount(job, group, before);
  dirty_groups_.push_back({.job = record.id,
                           .first = group.tasks.first,
                           .count = group.tasks.size(),
                           .policy = std::move(policy)});
  NoteAction(job, task, action);
  Touch(job);
  return task;
}

void JobBook::NoteAction(Job& job, TaskIndex task, NewJob& action) const {
  if (job.record.build) job.added_at.emplace(task, now_.wall);
  if (!action.footprint.empty()) job.footprints.emplace(task, std::move(action.footprint));
  if (!action.build_target || action.build_target->empty()) return;
  std::vector<std::string>& targets = job.record.build->targets;
  std::erase(targets, *action.build_target);
  targets.insert(targets.begin(), *std::move(action.build_target));
  targets.resize(std::min(targets.size(), kBuildTargets));
}

void JobBook::CancelBuild(Job& job) {
  // Also one that has closed, since that may be only a lull.
  job.record.build->cancelled = true;
  Touch(job);
  if (job.leaf != nullptr) FinishIfDone(job);
}

bool JobBook::Linger(Job& job) {
  if (job.record.build->cancelled) return false;
  job.record.build->closes_at = now_.wall + config_.build_linger;
  Watch(job);
  return true;
}

// So that the cost of a step follows what a build has in flight, not what it has done.
void JobBook::DropEndedGroups(Job& job) {
  std::erase_if(job.groups, [&](const Group& group) {
    if (!IsSpent(job.record, job.ledger, group.tasks)) return false;
    routes_.Release(*group.route);
    return true;
  });
}

}  // namespace muster::core
