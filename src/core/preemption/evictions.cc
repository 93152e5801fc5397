// Finding the victims whose ends would seat a task, or a whole gang.
#include <algorithm>

#include "core/preemption/preemptor.h"

namespace muster::core {
namespace {

constexpr int kWorkersCompared = 64;

// What the victims free depends on what is sought: quota, or more room beyond what they have made.
Victims Freeing(Victims victims, bool quota) {
  for (Victim& victim : victims) victim.frees = quota ? *victim.resources : Resources();
  return victims;
}

}  // namespace

const Leaf* Preemptor::LeafIfPreemptible(AttemptId id, const Attempt& attempt) const {
  if (!attempt.status.has_slot || attempt.status.stop != StopCause::kNone) return nullptr;
  const Job& job = jobs_[attempt.job];
  const Leaf& leaf = *job.leaf;
  const bool is_safe = (attempt.in_gang ? job.HasOnce() : job.GroupOf(attempt.task).policy->once) ||
                       id < std::max(job.record.shielded_below, leaf.record.shielded_below) ||
                       leaf.queue->settings().preemption == PreemptionPolicy::kDisabled;
  return is_safe ? nullptr : &leaf;
}

Victim Preemptor::VictimOf(const Worker& worker, AttemptId id, const Attempt& attempt) const {
  const Job& job = jobs_[attempt.job];
  const Resources& own = shapes_[attempt.shape].resources;
  return {.worker = worker.id,
          .attempt = id,
          .gang = attempt.in_gang ? attempt.job : JobId{},
          .resources = attempt.in_gang ? &job.used : &own,
          .frees = own,
          .leaf = job.leaf->queue};
}

// Members of one gang make one candidate, which frees what they all hold on this worker.
void Preemptor::AddCandidates(const Ask& ask, const Worker& worker, Victims& candidates) {
  visits_left_ -= 1 + std::ssize(worker.attempts);
  if (!worker.session) return;
  const std::size_t others = candidates.size();
  for (const auto& [id, attempt] : worker.attempts) {
    const Leaf* leaf = LeafIfPreemptible(id, attempt);
    if (leaf == nullptr) continue;
    const Queue& fork = ForkOf(*ask.leaf.queue, *leaf->queue);
    if (fork.depth < ask.reach.shallowest || fork.depth > ask.reach.deepest) continue;
    const std::int64_t lead = std::int64_t{LiftTo(fork, *leaf->queue, attempt.priority)} -
                              LiftTo(fork, *ask.leaf.queue, ask.priority);
    if (lead > 0) continue;
    Victim victim = VictimOf(worker, id, attempt);
    victim.fork = &fork;
    victim.worth = {lead, attempt.priority};
    // A gang's attempts have consecutive ids.
    if (candidates.size() > others && candidates.back().EndsWith(victim)) {
      candidates.back().frees += victim.frees;
    } else {
      candidates.push_back(std::move(victim));
    }
  }
}

Room Preemptor::RoomAfter(const Worker& worker, const Victims& victims, const Seats& seats) const {
  Room room = worker.FreeRoom();
  for (const auto& [id, attempt] : worker.attempts) {
    const bool ends =
        attempt.status.stop != StopCause::kNone ||
        IsAmong({.attempt = id, .gang = attempt.in_gang ? attempt.job : JobId{}}, victims);
    if (attempt.status.has_slot && ends)
      room.Release(shapes_[attempt.shape].resources, attempt.cards);
  }
  room.free -= worker.claimed;
  for (const std::int64_t gpu_millis : ClaimedGpusOn(worker)) {
    if (room.cards.Reach() < gpu_millis) return {.free = room.free};
    room.cards.Add(room.cards.Choose(gpu_millis), gpu_millis, -1);
  }
  for (const Seat& seat : seats) {
    if (seat.worker != worker.id) continue;
    if (!room.Fits(shapes_[seat.shape])) return {};
    room.Take(shapes_[seat.shape]);
  }
  return room;
}

std::vector<std::int64_t> Preemptor::ClaimedGpusOn(const Worker& worker) const {
  std::vector<std::int64_t> amounts;
  if (worker.claimed.gpu_millis == 0) return amounts;
  for (const Claim& claim : claims_) {
    for (const Seat& seat : claim.seats) {
      if (seat.worker == worker.id) amounts.push_back(shapes_[seat.shape].resources.gpu_millis);
    }
  }
  return amounts;
}

std::optional<Victims> Preemptor::MakeRoom(const Ask& ask, const Shape& member,
                                           const Worker& worker, const Eviction& eviction) {
  const auto fits_after = [&](const Victims& victims) {
    return RoomAfter(worker, victims, eviction.seats).Fits(member);
  };
  Victims candidates;
  AddCandidates(ask, worker, candidates);
  const Victims earlier = Freeing(eviction.victims, /*quota=*/false);
  Resources lack = Beyond(member.resources, RoomAfter(worker, earlier, eviction.seats).free);
  std::optional<Victims> victims;
  // Enough GPU may come free, but in pieces on several cards. Then more must, until it is right.
  while ((victims = ChooseVictims(candidates, lack, earlier)) && !fits_after(*victims)) {
    lack.gpu_millis = 1;
    for (const Victim& victim : *victims) lack.gpu_millis += victim.frees.gpu_millis;
  }
  if (!victims || member.resources.gpu_millis == 0) return victims;
  for (std::size_t i = victims->size(); i-- > earlier.size();) {
    Victims fewer = *victims;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
    if (fits_after(fewer)) victims = std::move(fewer);
  }
  return victims;
}

// A worker that cannot seat one member is dropped, since it will not seat the next either.
bool Preemptor::AddSeat(const Ask& ask, ShapeId member, std::vector<const Worker*>& workers,
                        const Victims& anywhere, Eviction& eviction) {
  const bool is_last = eviction.seats.size() + 1 == shapes_[ask.shape].tasks();
  const Worker* best = nullptr;
  Victims best_victims;
  int compared = 0;
  for (auto worker = workers.begin(); worker != workers.end();) {
    std::optional<Victims> victims = MakeRoom(ask, shapes_[member], **worker, eviction);
    if (victims && is_last) {
      visits_left_ -= std::ssize(anywhere);
      victims = ChooseVictims(anywhere, ask.reach.quota_lack, Freeing(*victims, /*quota=*/true));
    }
    if (!victims) {
      worker = workers.erase(worker);
      continue;
    }
    if (best == nullptr || IsCheaper(*victims, best_victims)) {
      best = *worker;
      best_victims = *std::move(victims);
    }
    if (best_victims.size() == eviction.victims.size() || visits_left_ <= 0 ||
        ++compared >= kWorkersCompared)
      break;
    ++worker;
  }
  if (best == nullptr) return false;
  eviction.victims = std::move(best_victims);
  eviction.seats.push_back({.worker = best->id, .shape = member});
  return true;
}

std::optional<Preemptor::Eviction> Preemptor::FindEvictionOn(std::string_view side, const Ask& ask,
                                                             const Victims& anywhere) {
  const GangRules& rules = shapes_[ask.shape].rules;
  Eviction eviction;
  std::set<std::string_view> nodes;
  for (const auto& [member, count] : MembersOf(shapes_, ask.shape)) {
    std::vector<const Worker*> workers = roster_.index().WorkersFor(member);
    std::erase_if(workers,
                  [&](const Worker* worker) { return SideOf(worker->kind, rules) != side; });
    // Those that need no victims first, lest the search end before it comes to them.
    std::ranges::sort(workers, {}, [&, &shape = shapes_[member]](const Worker* worker) {
      return std::pair(!worker->free.Covers(shape.resources),
                       std::string_view(worker->profile->name));
    });
    for (std::uint32_t i = 0; i < count; ++i) {
      if (rules.spread) {
        std::erase_if(workers,
                      [&](const Worker* worker) { return nodes.contains(worker->profile->node); });
      }
      if (!AddSeat(ask, member, workers, anywhere, eviction)) return std::nullopt;
      nodes.insert(roster_[eviction.seats.back().worker].profile->node);
    }
  }
  return eviction;
}

std::optional<Preemptor::Eviction> Preemptor::FindEviction(const Ask& ask) {
  if (!roster_.index().CouldEverFit(ask.shape)) return std::nullopt;
  // Room must be made where the seats are, but quota can be freed on any worker.
  Victims anywhere;
  if (ask.reach.quota_lack != Resources()) {
    for (const auto& [name, id] : roster_.by_name()) AddCandidates(ask, roster_[id], anywhere);
    anywhere = Freeing(std::move(anywhere), /*quota=*/true);
    if (!ChooseVictims(anywhere, ask.reach.quota_lack)) return std::nullopt;
  }
  std::set<std::string_view> sides;
  for (const auto& [kind, members] : roster_.index().classes()) {
    if (const auto side = SideOf(kind, shapes_[ask.shape].rules)) sides.insert(*side);
  }
  std::optional<Eviction> best;
  for (const std::string_view side : sides) {
    std::optional<Eviction> eviction = FindEvictionOn(side, ask, anywhere);
    if (eviction && (!best || IsCheaper(eviction->victims, best->victims)))
      best = std::move(eviction);
    if (best && visits_left_ <= 0) break;
  }
  return best;
}

}  // namespace muster::core
