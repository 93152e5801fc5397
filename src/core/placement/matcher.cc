#include "core/placement/matcher.h"

#include <algorithm>

namespace muster::core {
namespace {

// How many workers of a class are tried for a prefetch. Missing one costs only a round trip.
constexpr std::size_t kPrefetchCandidates = 32;

// The loss of a worker hides whether a prefetched task had started, and a start deadline cannot
// be kept from afar.
bool MayPrefetch(const Job& job, const Group& group) {
  return !group.policy->once && !job.record.start_deadline;
}

}  // namespace

bool Matcher::Run() {
  jobs_.Admit();
  do {
    FillSlots();
  } while (jobs_.Admit());
  Steal();
  RecallOutranked();
  Prefetch();
  // Tasks that enter the ready queue only now may fit free room, so they need another pass.
  return !jobs_.Admit() && budget_ > 0;
}

// If `visit` empties a head, the next in its lane ranks later, and so is still to come.
template <typename Visit>
void Matcher::ForEachHead(Visit visit) {
  for (auto head = jobs_.lanes().NextHead(std::nullopt); head && budget_ > 0;
       head = jobs_.lanes().NextHead(head)) {
    Job& job = jobs_[head->rank.job];
    visit(job, job.GroupOf(head->group));
  }
}

void Matcher::FillSlots() {
  if (roster_.index().classes().empty()) return;
  ForEachHead([&](Job& job, Group& group) {
    for (; group.ready > 0 && budget_ > 0; --budget_) {
      const std::optional<WorkerId> fit = roster_.index().BestFit(shapes_[group.shape]);
      if (!fit) return;
      roster_.Assign(roster_[*fit], job, group, TakeNext(next_attempt_), /*prefetch=*/false);
    }
  });
}

// A recalled task returns to its lane, and a later pass grants it like any other. Taking half
// leaves the victim supplied, and empties it in a few rounds if its own tasks stay slow.
void Matcher::Steal() {
  absl::btree_map<ShapeId, bool> has_room;
  const auto could_start_elsewhere = [&](ShapeId shape) {
    const auto [entry, is_new] = has_room.try_emplace(shape);
    if (is_new) entry->second = roster_.index().BestFit(shapes_[shape]).has_value();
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

// Prefetch must not let lower priorities take the next free slot from a higher one.
void Matcher::RecallOutranked() {
  const std::optional<std::int32_t> newest = jobs_.TakeNewestPriority();
  const Tally<std::int32_t>& prefetched = roster_.prefetched_priorities();
  if (prefetched.empty() || newest <= prefetched.begin()->first) return;
  ForEachHead([&](const Job& job, const Group& group) {
    if (job.record.priority <= prefetched.begin()->first) return;
    std::uint32_t workers_wanted = group.ready;
    for (const WorkerId id : roster_.prefetchers()) {
      Worker& worker = roster_[id];
      if (!worker.TakesWork() || !Suits(worker.profile, shapes_[group.shape])) continue;
      const std::uint32_t recalled = worker.recalled;
      for (const AttemptId attempt : worker.prefetched) {
        if (worker.attempts.at(attempt).priority < job.record.priority)
          roster_.Recall(worker, attempt);
      }
      if (worker.recalled > recalled && --workers_wanted == 0) return;
    }
  });
}

void Matcher::Prefetch() {
  const WorkerIndex::Classes& classes = roster_.index().classes();
  if (std::ranges::all_of(classes, [](const auto& c) { return c.second.by_prefetched.empty(); })) {
    return;
  }
  // A worker that is kept supplied never shows a free slot. So once a head is left waiting, no
  // later one is prefetched to the workers that could run it.
  std::set<WorkerKind> closed;
  ForEachHead([&](Job& job, Group& group) {
    for (; group.ready > 0 && budget_ > 0 && MayPrefetch(job, group); --budget_) {
      Worker* target = PrefetchTarget(group, closed);
      if (target == nullptr) break;
      roster_.Assign(*target, job, group, TakeNext(next_attempt_), /*prefetch=*/true);
    }
    if (group.ready == 0) return;
    for (const auto& [kind, members] : classes) {
      if (Suits(kind, shapes_[group.shape])) closed.insert(kind);
    }
  });
}

// The worker with the least prefetched.
Worker* Matcher::PrefetchTarget(const Group& group, const std::set<WorkerKind>& closed) {
  Worker* best = nullptr;
  for (const auto& [kind, members] : roster_.index().classes()) {
    if (!Suits(kind, shapes_[group.shape]) || closed.contains(kind)) continue;
    std::size_t tried = 0;
    for (const auto& [prefetched, id] : members.by_prefetched) {
      if (++tried > kPrefetchCandidates) break;
      if (best != nullptr && prefetched >= best->prefetched.size()) break;
      if (CanWaitOn(roster_[id], group)) best = &roster_[id];
    }
  }
  return best;
}

// A task waits only behind tasks of its own size. It then starts as soon as one of them ends, and
// never holds up a smaller one or leaves room unused.
bool Matcher::CanWaitOn(const Worker& worker, const Group& group) const {
  const auto same_size = [&](const auto& entry) {
    return entry.first == group.shape || shapes_[entry.first].resources == group.policy->resources;
  };
  return worker.prefetched.size() * group.policy->largest_input_bytes < kMaxPrefetchedInputBytes &&
         std::ranges::any_of(worker.slotted_shapes, same_size) &&
         std::ranges::all_of(worker.prefetched_shapes, same_size);
}

}  // namespace muster::core
