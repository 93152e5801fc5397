// Checks the workers' states and holds, and that no room is left unused.
#include <algorithm>

#include "core/audit/audit.h"

namespace muster::core {
namespace {

// For a task, or a gang of members that are alike.
bool HasSeats(const Core::Parts& parts, ShapeId shape) {
  const Shape& task = parts.shapes[MembersOf(parts.shapes, shape).front().shape];
  const Shape& whole = parts.shapes[shape];
  std::map<std::string_view, std::uint32_t> seats;  // By side.
  std::set<std::pair<std::string_view, std::string_view>> nodes;
  for (const auto& [name, id] : parts.roster.by_name()) {
    const Worker& worker = parts.roster[id];
    const auto side = SideOf(worker.kind, whole.rules);
    if (!worker.TakesWork() || !Suits(worker.kind, task) || !side ||
        (whole.is_gang() && !worker.prefetched.empty()))
      continue;
    for (Room room = worker.OpenRoom();
         room.Fits(task) &&
         (!whole.rules.spread || nodes.emplace(*side, worker.profile->node).second);
         room.Take(task)) {
      if (++seats[*side] == whole.tasks()) return true;
    }
  }
  return false;
}

std::map<ShapeId, TaskIndex> FirstOfEachShape(const Job& job, const Group& group) {
  const std::uint32_t count = job.RouteOf(group).split.is_forked ? std::max(group.ready, 1U) : 1;
  std::map<ShapeId, TaskIndex> firsts;
  for (const TaskRange range : group.pending.Within({.end = group.pending.EndOfFirst(count)})) {
    for (TaskIndex task = range.first; task < range.end; ++task)
      firsts.emplace(job.ShapeOf(task), task);
  }
  return firsts;
}

}  // namespace

Result<> Audit::RecountStates(const Core::Parts& parts) {
  const Roster& roster = parts.roster;
  std::set<WorkerId> reserved;
  if (const std::optional<Reservation>& reservation = parts.reserver.reservation()) {
    for (const Seat& seat : reservation->plan.seats) reserved.insert(seat.worker);
  }
  PoolView census;
  std::size_t labels = 0;
  for (const auto& [id, worker] : roster.workers_) {
    MUSTER_AUDIT(worker.kind == KindOf(*worker.profile, parts.config.label_defaults));
    MUSTER_AUDIT(worker.is_cordoned == (roster.CordonOf(worker) != nullptr));
    MUSTER_AUDIT(!worker.hold || reserved.contains(id));
    labels += worker.kind.labels.size();
    const bool is_open = !worker.status.lost_at && !worker.IsClosed();
    census.lost += worker.status.lost_at ? 1 : 0;
    census.idle += is_open && worker.attempts.empty() ? 1 : 0;
    census.busy += is_open && worker.started > 0 ? 1 : 0;
    census.assigned += is_open && worker.started == 0 && !worker.attempts.empty() ? 1 : 0;
  }
  for (const auto& [label, workers] : roster.by_label_) labels -= workers.size();
  const PoolView kept = roster.Census();
  MUSTER_AUDIT(labels == 0 && census.lost == std::ssize(roster.archive_));
  MUSTER_AUDIT(census.lost == kept.lost && census.idle == kept.idle);
  MUSTER_AUDIT(census.busy == kept.busy && census.assigned == kept.assigned);
  MUSTER_AUDIT(kept.registered == kept.idle + kept.assigned + kept.busy + kept.disabled);
  return {};
}

std::optional<std::string> Audit::FindUnusedFit(const Core& core) {
  const Core::Parts& parts = core.parts();
  for (const auto& [id, job] : parts.jobs.jobs_.List()) {
    if (job.leaf == nullptr || (job.record.gang && job.groups.size() > 1)) continue;
    const Queue& queue = *job.leaf->queue;
    const bool could_be_ready =
        job.record.phase == Phase::kLive && !job.held() && job.leaf->ready < job.leaf->max_ready;
    for (const Group& group : job.groups) {
      if (group.ready == 0 && (!could_be_ready || group.pending.empty())) continue;
      const LaneKey lane{.shape = job.RouteOf(group).shapes[kFirstSide],
                         .owner = job.owner,
                         .job_is_active = !job.placed.empty()};
      const bool has_quota = !IsPaused(queue) &&
                             Tree::MaxAllows(queue, parts.shapes[lane.shape].resources) &&
                             parts.tree.LimitsAllow(queue, lane) &&
                             !(queue.has_bounds && group.policy->constraints.exclusive);
      for (const auto& [shape, task] : FirstOfEachShape(job, group)) {
        if (has_quota && HasSeats(parts, shape))
          return fmt::format("job {} has room, and yet {}", Number(id),
                             core.Explain(id, task).sentence);
      }
    }
  }
  return std::nullopt;
}

}  // namespace muster::core
