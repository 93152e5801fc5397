// The referee's checks of where tasks go, by its own arithmetic.
#include <algorithm>
#include <bit>

#include "core/parts.h"
#include "simulation/referee.h"

namespace muster::simulation {

using enum Invariant;

namespace {

bool EndsBy(const core::Attempt& attempt, WallTime time) {
  return attempt.status.stop != core::StopCause::kNone ||
         (attempt.time_limit > Duration(0) && attempt.since + attempt.time_limit <= time);
}

// It can have no right to the holder's room: it is behind it in its queue, and cannot preempt.
bool IsBehind(const core::Job& job, const core::Job& holder) {
  const core::Queue& queue = *holder.leaf->queue;
  const bool came_later = job.record.priority == holder.record.priority &&
                          job.record.id > holder.record.id &&
                          queue.settings().order == core::JobOrder::kFifo;
  return job.leaf == holder.leaf && !queue.has_guarantee && queue.settings().priority_first &&
         (job.record.priority < holder.record.priority || came_later);
}

}  // namespace

void Referee::CheckSeat(const core::WorkerRecord& worker, const core::AttemptRecord& attempt) {
  const core::Policy& policy = jobs_.at(attempt.job).PolicyOf(attempt.task);
  const core::Labels& labels = worker.profile->labels;
  for (const auto& [key, values] : policy.constraints.where)
    Require(values.contains(labels.at(key)), kSeatsAreRight, "a task went to the wrong labels");
  for (const core::Cordon& cordon : cordons_) {
    Mark("cordon");
    Require(!std::ranges::includes(labels, cordon.labels), kSeatsAreRight,
            "a task crossed a cordon");
  }
  if (policy.constraints.exclusive) {
    Mark("exclusive");
    Require(
        attempt.resources == worker.profile->capacity && worker.attempts.front().id == attempt.id,
        kSeatsAreRight, "an exclusive task has company");
  }

  Require(std::popcount(attempt.cards) == (attempt.resources.gpu_millis + 999) / 1000 &&
              attempt.cards >> (worker.profile->capacity.gpu_millis / 1000) == 0,
          kSeatsAreRight, "a task got the wrong cards");
  std::map<int, std::int64_t> used;
  for (const core::AttemptRecord& held : worker.attempts) {
    for (CardSet cards = held.cards; cards != 0; cards &= cards - 1) {
      std::int64_t& card = used[std::countr_zero(cards)];
      if (card > 0) Mark("shared card");
      card += std::min<std::int64_t>(held.resources.gpu_millis, 1000);
      Require(card <= 1000, kSeatsAreRight, "a card is overbooked");
    }
  }
}

void Referee::CheckGang(const Job& job, AttemptId newest_before) {
  const bool is_broken = std::ranges::any_of(
      job.tasks, [](const Task& task) { return task.outcome > core::TaskState::kSucceeded; });
  std::size_t fresh = 0;
  std::set<std::string> nodes;
  std::set<std::string> racks;
  for (const auto& [name, worker] : workers_) {
    for (const core::AttemptRecord& attempt : worker.attempts) {
      if (attempt.job != job.record.id) continue;
      Require(attempt.status.has_slot, kGangsStayTogether, "a member has no room");
      Require(!is_broken || attempt.status.stop != core::StopCause::kNone, kGangsStayTogether,
              "a member goes on after another has failed");
      fresh += attempt.id > newest_before ? 1 : 0;
      nodes.insert(worker.profile->node);
      racks.insert(worker.profile->labels.at("rack"));
    }
  }
  if (fresh == 0) return;
  const core::GangRules& rules = job.record.gang->rules;
  Mark(rules.spread ? "gang spread" : "gang");
  Require(fresh == job.tasks.size(), kGangsStayTogether, "a part of a gang started");
  Require((!rules.spread || nodes.size() == fresh) && (rules.same.empty() || racks.size() == 1),
          kGangsStayTogether, "a gang's rules were broken");
}

std::optional<Referee::Promise> Referee::PromiseOf(const core::Core& core) {
  const core::Core::Parts& parts = core.parts();
  const std::optional<core::Reservation>& reservation = parts.reserver.reservation();
  const core::Job* holder = reservation ? parts.jobs.Find(reservation->job) : nullptr;
  if (holder == nullptr || holder->ready == 0) return std::nullopt;
  Promise promise{.job = reservation->job, .since = reservation->since, .at = reservation->plan.at};
  for (TaskIndex rank = 0; const core::Seat& seat : reservation->plan.seats) {
    const core::Worker* worker = parts.roster.Find(seat.worker);
    if (worker == nullptr) return std::nullopt;
    promise.room[worker->profile->name] +=
        holder->GroupOf(reservation->group + rank++).policy->resources;
  }
  return promise;
}

// While a promise stands, no less deserving task may take room that it will need.
void Referee::CheckHeldRoom(const core::Core& core) {
  const core::Core::Parts& parts = core.parts();
  const AttemptId first_new = std::exchange(next_attempt_, parts.counters.next_attempt);
  const std::optional<Promise> before = std::exchange(promise_, PromiseOf(core));
  if (!before || before != promise_) return;
  Mark("reservation");
  for (const auto& [name, need] : promise_->room) {
    const core::Worker& worker = parts.roster[parts.roster.by_name().at(name)];
    Resources left = worker.profile->capacity;
    for (const auto& [id, attempt] : worker.attempts) {
      const bool is_in_time = EndsBy(attempt, promise_->at);
      if (attempt.status.has_slot && !is_in_time) left -= parts.shapes[attempt.shape].resources;
      if (id < first_new ||
          !IsBehind(*parts.jobs.Find(attempt.job), *parts.jobs.Find(promise_->job)))
        continue;
      if (is_in_time) Mark("backfill");
      Require(is_in_time || left.cpu_millis >= need.cpu_millis, kHeldRoomIsKept,
              "a task took room that was held for another");
    }
  }
}

}  // namespace muster::simulation
