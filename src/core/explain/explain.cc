#include "core/explain/explain.h"

#include <algorithm>

#include "base/units.h"

namespace muster::core {
namespace {

using Cause = Explanation::Cause;

// Counting stops here, so that an answer costs little however long the queue.
constexpr std::int64_t kMostCounted = 10'000;

std::string Until(const Core::Parts& parts, WallTime time) {
  return FormatDuration(std::max(time - parts.now.wall, Duration(0)));
}

std::optional<TaskIndex> FirstWaiting(const Core::Parts& parts, const Job& job) {
  for (const Group& group : job.groups) {
    if (!group.pending.empty()) return group.pending.First();
  }
  if (!job.backing_off.empty()) return job.backing_off.First();
  for (const auto& [task, placed] : job.placed) {
    if (!parts.roster[placed.worker].attempts.at(placed.attempt).status.started) return task;
  }
  return std::nullopt;
}

Explanation ExplainPlaced(const Core::Parts& parts, const Placed& placed) {
  const Worker& worker = parts.roster[placed.worker];
  const Attempt& attempt = worker.attempts.at(placed.attempt);
  const std::string& name = worker.profile->name;
  if (attempt.status.started) {
    return {.sentence =
                fmt::format("has been running on {} for {}", name,
                            FormatDuration(std::max(parts.now.wall - attempt.since, Duration(0))))};
  }
  if (!worker.session) {
    return {.cause = Cause::kWorker,
            .sentence =
                fmt::format("is held by {}, which is disconnected and has up to {} to come back",
                            name, FormatDuration(parts.config.lease)),
            .fix = "Check that worker"};
  }
  if (attempt.status.has_slot)
    return {.cause = Cause::kWorker, .sentence = fmt::format("is about to start on {}", name)};
  const auto ahead =
      std::distance(worker.prefetched.begin(), worker.prefetched.find(placed.attempt));
  return {.cause = Cause::kWorker,
          .sentence = fmt::format("is prefetched on {}, behind {} running and {} waiting", name,
                                  worker.attempts.size() - worker.prefetched.size(), ahead),
          .fix = "Start another worker, and it will move there"};
}

std::optional<Explanation> ExplainHeld(const Core::Parts& parts, const Job& job, TaskIndex task) {
  const JobRecord& record = job.record;
  if (!record.waiting_on.empty()) {
    std::vector<std::string> ids;
    ids.reserve(record.waiting_on.size());
    for (const JobId id : record.waiting_on) ids.push_back(std::to_string(Number(id)));
    return Explanation{.cause = Cause::kDependency,
                       .sentence = fmt::format("waits for job{} {} to succeed",
                                               ids.size() == 1 ? "" : "s", FirstFew(ids)),
                       .fix = fmt::format("See `muster why {}`", ids.front())};
  }
  const Tries tries = job.TriesOf(task);
  const auto until = job.backing_off.Contains(task) ? tries.retry_at : record.not_before;
  if (!until) return std::nullopt;
  return Explanation{
      .cause = Cause::kDelay,
      .sentence = tries.failures > 0
                      ? fmt::format("has failed {}, and is retried in {}",
                                    Counted(tries.failures, "time"), Until(parts, *until))
                      : fmt::format("is delayed by --in for another {}", Until(parts, *until))};
}

std::optional<Explanation> ExplainReservation(const Core::Parts& parts, const Job& job,
                                              ShapeId shape, const Obstacles& obstacles) {
  const std::optional<Reservation>& reservation = parts.reserver.reservation();
  if (!reservation) return std::nullopt;
  const Forecast& plan = reservation->plan;
  std::set<std::string> names;
  for (const Seat& seat : plan.seats) {
    if (const Worker* worker = parts.roster.Find(seat.worker)) names.insert(worker->profile->name);
  }
  const std::string where = FirstFew({names.begin(), names.end()});
  if (reservation->job == job.record.id && reservation->shape == shape) {
    return Explanation{
        .cause = Cause::kReservation,
        .sentence = fmt::format("it has a reservation on {}, and starts {}", where,
                                plan.is_sure ? "within " + Until(parts, plan.at)
                                             : "when the tasks there end, which state no --time"),
        .fix = "Wait, or start more workers"};
  }
  const bool would_fit =
      parts.roster.index().FindSeats(shape, Access::kHeldLast) &&
      std::ranges::count(obstacles, kReserved, &Obstacles::value_type::first) > 0;
  if (!would_fit) return std::nullopt;
  return Explanation{
      .cause = Cause::kReservation,
      .sentence = fmt::format("job {} has a reservation on {}", Number(reservation->job), where),
      .fix = fmt::format("With a --time under {} it could start now", Until(parts, plan.at))};
}

std::string DescribeShare(const Core::Parts& parts, const Queue& queue) {
  const std::int64_t share = DominantShare(queue.load.used.resources, parts.tree.capacity());
  std::string text =
      fmt::format("{} holds {} ({}% of the pool", queue.path(), Describe(queue.load.used.resources),
                  Scale(share, 100, kWholeShare, share));
  if (!queue.guaranteed.empty()) text += ", guaranteed " + Describe(queue.guaranteed);
  return text + ")";
}

// The highest fork at which another queue goes first, with a task for the same workers.
std::optional<Explanation> ExplainShare(const Core::Parts& parts, const Job& job, ShapeId shape) {
  std::optional<Explanation> highest;
  const auto competes = [&](const auto& entry) {
    return parts.roster.index().Compete(entry.first, shape);
  };
  for (const Queue* queue = job.leaf->queue; queue->parent != nullptr; queue = queue->parent) {
    for (const auto& [standing, rival] : queue->parent->order) {
      if (rival == queue) break;
      if (std::ranges::none_of(rival->shapes, competes)) continue;
      const bool by_priority = queue->standing && standing.priority > queue->standing->priority;
      highest = {
          .cause = Cause::kShare,
          .sentence = by_priority
                          ? fmt::format("{} goes first with priority {} against {}", rival->path(),
                                        standing.priority, queue->standing->priority)
                          : fmt::format("{} goes first by share: {}, and {}", rival->path(),
                                        DescribeShare(parts, *rival), DescribeShare(parts, *queue)),
          .fix = by_priority
                     ? "Submit with a higher --priority, or start more workers"
                     : fmt::format("Start more workers, or give {} a higher guarantee or weight",
                                   queue->path())};
      break;
    }
  }
  return highest;
}

Explanation ExplainTurn(const Core::Parts& parts, const Job& job, const Group& group,
                        TaskIndex task) {
  const auto competes = [&, shape = job.ShapeOf(task)](ShapeId other) {
    return parts.roster.index().Compete(other, shape);
  };
  const LaneEntry own = job.EntryOf(job.record.gang ? job.groups.front() : group);
  std::int64_t jobs = 0;
  for (const auto& [key, lane] : job.leaf->lanes.all()) {
    if (key.part == LaneKey::Part::kSide ||
        std::ranges::none_of(parts.jobs.routes()[key.route].shapes, competes))
      continue;
    for (auto entry = lane.begin(); jobs < kMostCounted && entry != lane.end() && *entry < own;
         ++entry)
      jobs += entry->job == own.job ? 0 : 1;
  }
  std::int64_t tasks = 0;
  for (const TaskRange range : group.pending.Within({.first = 0, .end = task}))
    tasks += job.record.gang ? 0 : range.size();

  const std::string& path = job.leaf->record.path;
  Explanation turn{.cause = Cause::kBusy,
                   .sentence = "it is next in " + path,
                   .fix = "Wait, or start more workers"};
  if (jobs > 0) {
    turn.sentence = fmt::format("it is behind {}{} in {}", jobs == kMostCounted ? "at least " : "",
                                Counted(jobs, "job"), path);
    turn.fix = "Wait, start more workers, or submit with a higher --priority";
  } else if (tasks > 0) {
    turn.sentence = fmt::format("it is behind {} of its own job", Counted(tasks, "task"));
  }
  return turn;
}

void AddFleet(const Core::Parts& parts, const FleetView& fleet, Explanation& explanation) {
  const FleetRecord& record = fleet.record;
  const bool autoscales = record.policy.autoscale && !record.size_by_hand;
  std::string state = "is about to start a worker";
  explanation.fix.clear();
  if (fleet.next_start_at) {
    state = fmt::format("tries again in {}, since {}", Until(parts, *fleet.next_start_at),
                        record.problem);
    explanation.fix = "Mend that, and apply the fleet's file again";
  } else if (fleet.starting > 0) {
    state = fmt::format("is starting {}{}", Counted(fleet.starting, "worker"),
                        record.problem.empty() ? "" : ", but " + record.problem);
  } else if (record.failures > 0 && fleet.idle + fleet.busy < fleet.desired) {
    state = "is about to try again, since " + record.problem;
  } else if (!autoscales || fleet.desired >= record.policy.autoscale->max) {
    state = fmt::format("is at its {} of {}", autoscales ? "maximum" : "size", fleet.desired);
    explanation.fix = autoscales
                          ? "Wait, or have the fleet's max raised"
                          : fmt::format("Wait, or run `muster fleet scale {} SIZE`", record.name);
  }
  explanation.sentence += fmt::format("; fleet {} {}", record.name, state);
}

Explanation ExplainTask(const Core::Parts& parts, const Job& job, TaskIndex task) {
  if (const auto placed = job.placed.find(task); placed != job.placed.end())
    return ExplainPlaced(parts, placed->second);
  if (!job.ledger.open.Contains(task)) {
    return {.sentence = job.ledger.failed.Contains(task)      ? "has failed"
                        : job.ledger.cancelled.Contains(task) ? "was cancelled"
                                                              : "has succeeded"};
  }
  const Group& group = job.GroupOf(task);
  const ShapeId shape = job.ShapeOf(task);
  if (auto held = ExplainHeld(parts, job, task)) return *std::move(held);
  if (auto misfit = FindMisfit(parts, job, shape)) return *std::move(misfit);
  if (task >= group.pending.EndOfFirst(group.ready)) {
    const Leaf& leaf = *job.leaf;
    return {.cause = Cause::kArrival,
            .sentence = fmt::format(
                "is one of {} waiting for room in the ready queue of {}, which holds {} of {}",
                Counted(leaf.arrivals(), "task"), leaf.record.path, leaf.ready, leaf.max_ready),
            .fix = "Wait, or have --max-ready or the queue's muster.max_ready raised"};
  }
  if (auto bound = FindBound(parts, job, shape)) return *std::move(bound);

  Obstacles obstacles = ObstaclesTo(parts, shape);
  std::optional<Explanation> found = ExplainReservation(parts, job, shape, obstacles);
  if (!found) found = ExplainShare(parts, job, shape);
  if (!found) found = ExplainTurn(parts, job, group, task);
  found->sentence =
      fmt::format("{}: {}; {}", Wants(parts.shapes, shape), Describe(obstacles), found->sentence);
  found->obstacles = std::move(obstacles);
  if (const auto fleet = parts.fleets.SupplierOf(shape)) AddFleet(parts, *fleet, *found);
  return *std::move(found);
}

}  // namespace

Explanation Explain(const Core::Parts& parts, const Job& job, std::optional<TaskIndex> task) {
  const std::optional<TaskIndex> subject = task ? task : FirstWaiting(parts, job);
  if (!subject) {
    const TaskCounts counts = job.Counts();
    return {.sentence = fmt::format(
                "has no task that waits: {} running, {} succeeded, {} failed, {} cancelled",
                counts.running, counts.succeeded, counts.failed, counts.cancelled)};
  }
  Explanation explanation = ExplainTask(parts, job, *subject);
  if (job.ledger.open.Contains(*subject) && !job.placed.contains(*subject))
    explanation.target = parts.shapes[job.ShapeOf(*subject)].target;
  const bool is_whole_job =
      job.record.tasks == 1 || job.held() || (job.record.gang && job.placed.empty());
  if (task || !is_whole_job) explanation.task = subject;
  return explanation;
}

}  // namespace muster::core
