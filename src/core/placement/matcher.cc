#include "core/placement/matcher.h"

#include <algorithm>
#include <ranges>

namespace muster::core {
namespace {

// How many workers of a class are tried for a prefetch. Missing one costs only a round trip.
constexpr std::size_t kPrefetchCandidates = 32;

// Missing one costs it only the wait behind what is prefetched.
constexpr std::size_t kNewcomersPerPass = 16;

// The loss of a worker hides whether a prefetched task had started; a start deadline or a rate
// cannot be kept from afar, nor cards, peers and pins chosen; and only a ready task can preempt.
bool MayPrefetch(const Job& job, const Group& group, MonoTime now) {
  const Leaf& leaf = *job.leaf;
  const Policy& policy = *group.policy;
  const Routing& routing = job.record.routing;
  return !policy.once && (!routing.pin || routing.pinned) && policy.resources.gpu_millis == 0 &&
         !policy.constraints.exclusive && !job.record.gang && !job.record.start_deadline &&
         !leaf.queue->has_rate && now >= leaf.no_prefetch_until && leaf.load.claimed == Resources();
}

bool IsUnderAnyGuarantee(const Queue& leaf, const Resources& ask) {
  for (const Queue* queue = &leaf; queue->parent != nullptr; queue = queue->parent) {
    if (ShareOfGuarantee(*queue, ask)) return true;
  }
  return false;
}

}  // namespace

bool Matcher::Run() {
  jobs_.sorter().BeginStep();
  jobs_.Admit();
  jobs_.sorter().CatchUp();
  preemptor_.ServeClaims(next_attempt_, budget_);
  do {
    FillSlots();
  } while (jobs_.Admit());
  Steal();
  RecallOutranked();
  const std::uint64_t changes = roster_.changes();
  if (budget_ > 0) preemptor_.Watch();
  // What is now going to end need not be kept free for the reservation.
  const bool may_hold_less = reserver_.reservation() && roster_.changes() != changes;
  Prefetch();
  // Tasks that enter the ready queue only now may fit free room, so they need another pass.
  return !jobs_.Admit() && !may_hold_less && budget_ > 0 && !jobs_.sorter().IsBehind();
}

std::optional<Contender> Matcher::Next(Walk& walk) {
  jobs_.sorter().CatchUp();
  const std::optional<Walk::Offer> offer = budget_ > 0 ? walk.Next() : std::nullopt;
  if (!offer) return std::nullopt;
  Job& job = jobs_[offer->entry.job];
  return Contender{.job = job, .group = job.GroupOf(offer->entry.task), .shape = offer->shape};
}

void Matcher::FillSlots() {
  do {
    reserver_.BeginWalk();
    if (!roster_.index().classes().empty()) WalkReadyTasks();
  } while (reserver_.EndWalk() && budget_ > 0);
}

void Matcher::WalkReadyTasks() {
  // Counting held room as free, since whether a task may use that depends on more than its shape.
  std::optional<Seats> seats;
  absl::flat_hash_set<ShapeId> without_room;
  Walk walk(tree_, shapes_, [&](ShapeId shape) {
    seats = without_room.contains(shape) ? std::nullopt
                                         : roster_.index().FindSeats(shape, Access::kHeldLast);
    if (!seats) without_room.insert(shape);
    return seats || reserver_.AsksAbout(shape);
  });
  while (const std::optional<Contender> task = Next(walk)) {
    Job& job = task->job;
    if (reserver_.reservation()) RespectReservation(*task, seats);
    if (seats && !job.record.gang) {
      fleets_.ChooseNode(seats->front());
      roster_.PreferInputs(*task, seats->front());
    }
    if (!seats || !roster_.QuotaAllows(job, *seats)) {
      reserver_.OnBlocked(*task);
      walk.Skip();
      continue;
    }
    reserver_.OnStarting(*task);
    for (std::size_t i = 0; i < seats->size(); ++i) tree_.NoteGrant(*job.leaf);
    roster_.Start(job, task->group, *seats, next_attempt_);
    budget_ -= std::min(budget_, seats->size());
  }
}

void Matcher::RespectReservation(const Contender& task, std::optional<Seats>& seats) {
  const Access access = reserver_.AccessOf(task);
  const auto is_held = [&](const Seat& seat) { return roster_[seat.worker].hold != nullptr; };
  if (seats && (access == Access::kHeldFirst ||
                (access == Access::kOpenOnly && std::ranges::any_of(*seats, is_held)))) {
    seats = roster_.index().FindSeats(task.shape, access);
  }
  if (!seats) seats = reserver_.PlannedSeats(task);
}

// A recalled task returns to its lane, and a later pass grants it like any other. Taking half
// leaves the victim supplied, and empties it in a few rounds if its own tasks stay slow.
void Matcher::Steal() {
  absl::btree_map<ShapeId, bool> has_room;
  const auto could_start_elsewhere = [&](ShapeId shape) {
    const auto [entry, is_new] = has_room.try_emplace(shape);
    if (is_new) entry->second = roster_.index().FindSeats(shape, Access::kOpenOnly).has_value();
    return entry->second;
  };
  for (const WorkerId id : roster_.prefetchers()) {
    Worker& victim = roster_[id];
    if (!victim.session || victim.recalled > 0) continue;
    for (const auto& [shape, count] : victim.prefetched_shapes) {
      if (!could_start_elsewhere(shape)) continue;
      std::int64_t wanted = (count + 1) / 2;
      for (auto attempt = victim.prefetched.rbegin(); wanted > 0; ++attempt) {
        if (victim.attempts.at(*attempt).shape != shape) continue;
        roster_.Recall(victim, *attempt);
        --wanted;
      }
    }
  }
}

// Prefetched work must not take the next free slot from a newcomer that outranks it.
void Matcher::RecallOutranked() {
  std::vector<LaneEntry> newcomers = jobs_.TakeNewcomers();
  const Tally<std::int32_t>& prefetched = roster_.prefetched_priorities();
  if (prefetched.empty()) return;
  std::erase_if(newcomers, [&](const LaneEntry& entry) {
    const Job* job = jobs_.Find(entry.job);
    if (job == nullptr || job->GroupOf(entry.task).ready == 0) return true;
    const Queue& queue = *job->leaf->queue;
    const Group& group = job->GroupOf(entry.task);
    const bool could_outrank = entry.priority > prefetched.begin()->first || tree_.has_offsets() ||
                               IsUnderAnyGuarantee(queue, group.policy->resources);
    return !could_outrank || !Tree::MaxAllows(queue, group.policy->resources) ||
           !tree_.LimitsAllow(queue, job->LaneOf(group));
  });
  std::ranges::stable_sort(newcomers, std::greater(), &LaneEntry::priority);
  newcomers.resize(std::min(newcomers.size(), kNewcomersPerPass));
  for (const LaneEntry& entry : newcomers)
    RecallOutrankedBy(jobs_[entry.job], jobs_[entry.job].GroupOf(entry.task));
}

void Matcher::RecallOutrankedBy(const Job& job, const Group& group) {
  const auto outranks = [&](const Leaf& leaf, std::int32_t priority) {
    return Outranks(*job.leaf->queue, job.record.priority, group.policy->resources, *leaf.queue,
                    priority);
  };
  const bool outranks_any = std::ranges::any_of(tree_.leaves(), [&](const auto& entry) {
    const Leaf& leaf = entry.second;
    return !leaf.prefetched.empty() && outranks(leaf, leaf.prefetched.begin()->first.first);
  });
  if (!outranks_any) return;
  std::uint32_t workers_wanted = group.ready;
  const auto& shapes = group.route->shapes;
  const Side first = job.SideOf(group, group.pending.First());
  const auto could_run_on = [&](const Worker& worker) {
    return std::ranges::any_of(kSides, [&](Side side) {
      return (side == first || job.ReadyFor(group, shapes[side]) > 0) &&
             Suits(worker.kind, shapes_[shapes[side]]);
    });
  };
  for (const WorkerId id : roster_.prefetchers()) {
    Worker& worker = roster_[id];
    if (!worker.TakesWork() || !could_run_on(worker)) continue;
    const std::uint32_t recalled = worker.recalled;
    for (const AttemptId held : worker.prefetched) {
      const Attempt& attempt = worker.attempts.at(held);
      if (outranks(*jobs_[attempt.job].leaf, attempt.priority)) roster_.Recall(worker, held);
    }
    if (worker.recalled > recalled && --workers_wanted == 0) return;
  }
}

void Matcher::Prefetch() {
  const WorkerIndex& index = roster_.index();
  // A worker that is kept supplied never shows a free slot. So once a head is left waiting, no
  // later one is prefetched to the workers that could run it.
  ClassSet closed;
  const auto is_open = [&](const WorkerIndex::Ranked& ranked) {
    return !closed.contains(ranked.members);
  };
  Walk walk(tree_, shapes_, [&](ShapeId shape) {
    return shapes_[shape].is_gang() ? index.CouldEverFit(shape)
                                    : std::ranges::any_of(index.ClassesFor(shape), is_open);
  });
  const auto is_wanted = [&] {
    return std::ranges::any_of(index.classes(), [&](const auto& entry) {
      return !entry.second.by_prefetched.empty() && !closed.contains(&entry.second);
    });
  };
  while (const std::optional<Contender> task = is_wanted() ? Next(walk) : std::nullopt) {
    if (Worker* target =
            MayPrefetch(task->job, task->group, now_) ? PrefetchTarget(*task, closed) : nullptr) {
      tree_.NoteGrant(*task->job.leaf);
      roster_.Prefetch(*target, *task, TakeNext(next_attempt_));
      --budget_;
      continue;
    }
    for (const Shape::Members& members : MembersOf(shapes_, task->shape)) {
      for (const WorkerIndex::Ranked& ranked : index.ClassesFor(members.shape))
        closed.insert(ranked.members);
    }
    walk.Skip();
  }
}

// The worker with the least prefetched.
Worker* Matcher::PrefetchTarget(const Contender& task, const ClassSet& closed) {
  Worker* best = nullptr;
  for (const WorkerIndex::Ranked& ranked : roster_.index().ClassesFor(task.shape)) {
    if (closed.contains(ranked.members)) continue;
    std::size_t tried = 0;
    for (const auto& [prefetched, id] : ranked.members->by_prefetched) {
      if (++tried > kPrefetchCandidates) break;
      if (best != nullptr && prefetched >= best->prefetched.size()) break;
      if (CanWaitOn(roster_[id], task)) best = &roster_[id];
    }
  }
  return best;
}

// A task waits only behind tasks of its own size. It then starts as soon as one of them ends, and
// never holds up a smaller one or leaves room unused.
bool Matcher::CanWaitOn(const Worker& worker, const Contender& task) const {
  const Group& group = task.group;
  const auto same_size = [&](ShapeId shape) {
    return shape == task.shape || shapes_[shape].resources == group.policy->resources;
  };
  const auto runs_same_size = [&](const auto& entry) {
    return entry.second.status.has_slot && same_size(entry.second.shape);
  };
  return worker.prefetched.size() * group.policy->largest_input_bytes < kMaxPrefetchedInputBytes &&
         std::ranges::all_of(std::views::keys(worker.prefetched_shapes), same_size) &&
         std::ranges::any_of(worker.attempts, runs_same_size);
}

}  // namespace muster::core
