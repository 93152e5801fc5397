#include "core/reservation/reserver.h"

#include <algorithm>

namespace muster::core {
namespace {

// A forecast visits every attempt on the workers that suit, so there are only so many in a while.
constexpr Duration kReviewInterval = std::chrono::seconds(1);
constexpr std::int64_t kVisitsPerInterval = 100'000;
constexpr int kBlockedHeadsPerWalk = 32;

}  // namespace

void Reserver::BeginWalk() {
  if (reservation_ && !Stands()) Replace(std::nullopt);
  is_seeking_ = true;
  has_let_go_ = false;
  heads_left_ = kBlockedHeadsPerWalk;
  passed_.clear();
  next_look_ = MonoTime::max();
}

bool Reserver::EndWalk() {
  if (reservation_ && !Stands()) Replace(std::nullopt);
  StopSeeking();
  return has_let_go_;
}

// A task that could not start for want of quota holds nothing.
bool Reserver::Stands() const {
  const Job* job = jobs_.Find(reservation_->job);
  if (job == nullptr || job->leaf == nullptr) return false;
  const Group& group = job->GroupOf(reservation_->group);
  const Queue& queue = *job->leaf->queue;
  const auto is_held = [&](const Seat& seat) {
    const Worker* worker = roster_.Find(seat.worker);
    return worker != nullptr && worker->hold;
  };
  return job->ReadyFor(group, reservation_->shape) > 0 && !IsPaused(queue) &&
         Tree::MaxAllows(queue, shapes_[reservation_->shape].resources) &&
         tree_.LimitsAllow(queue, job->LaneOf(group)) &&
         std::ranges::all_of(reservation_->plan.seats, is_held);
}

// By a task that was allowed to displace it, or that had started before the hold was heard of.
bool Reserver::IsBroken() const {
  return reservation_->plan.is_sure &&
         std::ranges::any_of(reservation_->plan.seats, [&](const Seat& seat) {
           const Worker& worker = roster_[seat.worker];
           return !worker.UnclaimedRoom().free.Covers(worker.hold->kept_free);
         });
}

bool Reserver::IsHolder(const Contender& task) const {
  return reservation_ && reservation_->job == task.job.record.id &&
         reservation_->group == task.group.tasks.first && reservation_->shape == task.shape;
}

// Shares move as the held room drains, so going first by them is not enough: the holder would lose
// its room just as it was complete. But to yield to a task that is no smaller starves nobody.
bool Reserver::Displaces(const Contender& task) const {
  if (!is_seeking_) return false;
  const auto& [job, group, shape] = task;
  const Job& holder = *jobs_.Find(reservation_->job);
  // The walk may have passed the holder unseen, behind the head of its lane or short of quota.
  if (job.leaf == holder.leaf &&
      job.EntryOf(group) > holder.EntryOf(holder.GroupOf(reservation_->group)))
    return false;
  const Queue& queue = *job.leaf->queue;
  const Resources& ask = shapes_[shape].resources;
  return (job.leaf == holder.leaf && queue.settings().order != JobOrder::kFair) ||
         ask.Covers(shapes_[reservation_->shape].resources) ||
         Outranks(queue, job.record.priority, ask, *holder.leaf->queue, holder.record.priority);
}

Access Reserver::AccessOf(const Contender& task) const {
  if (!reservation_) return Access::kOpenOnly;
  const Duration limit = task.job.TimeLimitOf(task.group);
  // Held room is of no use to longer tasks, so those that can should take it first.
  if (IsHolder(task) || (limit > Duration(0) && now_.wall + limit <= reservation_->plan.at))
    return Access::kHeldFirst;
  return Displaces(task) ? Access::kHeldLast : Access::kOpenOnly;
}

std::optional<Seats> Reserver::PlannedSeats(const Contender& task) const {
  if (!IsHolder(task)) return std::nullopt;
  return Reseat(shapes_, shapes_[reservation_->shape].rules, reservation_->plan.seats,
                [&](WorkerId id) {
                  const Worker& worker = roster_[id];
                  return Offer{.worker = &worker,
                               .room = worker.prefetched.empty() ? worker.UnclaimedRoom() : Room()};
                });
}

bool Reserver::AsksAbout(ShapeId shape) const {
  if (reservation_ && reservation_->shape == shape) return true;
  return is_seeking_ && std::ranges::count(passed_, shape) == 0 &&
         roster_.index().CouldEverFit(shape);
}

// Tasks of a shape that is being granted or prefetched are getting their turns.
bool Reserver::IsRipe(const Contender& task) {
  const ShapeId shape = task.shape;
  const Route& route = task.job.RouteOf(task.group);
  const MonoTime ripe_at = route.unserved_since[route.SideOf(shape)] + config_.reservation_delay;
  if (ripe_at > now_.mono) next_look_ = std::min(next_look_, ripe_at);
  return ripe_at <= now_.mono && std::ranges::none_of(passed_, [&](ShapeId better) {
           return roster_.index().Compete(better, shape);
         });
}

void Reserver::OnBlocked(const Contender& task) {
  if (!is_seeking_) return;
  if (IsHolder(task)) {
    StopSeeking();
    return;
  }
  const auto& [job, group, shape] = task;
  // Room that is held already passes on at once, lest others rush in between.
  const bool deserves =
      !roster_.prefetched_shapes().contains(shape) &&
      (!reservation_ ? IsRipe(task)
                     : Displaces(task) &&
                           (roster_.index().Compete(shape, reservation_->shape) || IsRipe(task)));
  if (std::optional<Forecast> plan = deserves ? Plan(job, shape, kReviewInterval) : std::nullopt) {
    Replace({{.job = job.record.id,
              .group = group.tasks.first,
              .shape = shape,
              .since = now_.mono,
              .plan = *std::move(plan)}});
    is_seeking_ = false;
    return;
  }
  passed_.push_back(shape);
  if (--heads_left_ == 0) StopSeeking();
}

void Reserver::OnStarting(const Contender& task) {
  if (IsHolder(task)) Replace(std::nullopt);
}

// A plan is kept until its time, unless a sure one is sooner. Each new guess is as patient as the
// holder has been, so that it stays in one place for long enough in the end.
void Reserver::StopSeeking() {
  if (!std::exchange(is_seeking_, false) || !reservation_) return;
  const bool is_due = now_.mono >= next_review_;
  const bool has_failed = IsBroken() || (is_due && now_.wall >= reservation_->plan.at);
  if (!has_failed && (!is_due || reviewed_changes_ == roster_.changes())) return;

  const Duration patience = std::max(now_.mono - reservation_->since, kReviewInterval);
  std::optional<Forecast> plan = Plan(*jobs_.Find(reservation_->job), reservation_->shape,
                                      has_failed ? std::optional(patience) : std::nullopt);
  if (plan && (has_failed || plan->at <= reservation_->plan.at)) {
    Reservation next = *reservation_;
    next.plan = *std::move(plan);
    Replace(std::move(next));
  }
  next_review_ = now_.mono + kReviewInterval;
  reviewed_changes_ = roster_.changes();
}

std::optional<Forecast> Reserver::Plan(const Job& job, ShapeId shape,
                                       std::optional<Duration> patience) {
  if (now_.mono >= visits_since_ + kReviewInterval) {
    visits_since_ = now_.mono;
    visits_ = 0;
  }
  if (visits_ >= kVisitsPerInterval) {
    next_look_ = std::min(next_look_, visits_since_ + kReviewInterval);
    return std::nullopt;
  }
  std::optional<Forecast> plan =
      Foresee(roster_.index(), shapes_, shape, {.now = now_.wall, .patience = patience}, visits_);
  if (plan && !roster_.QuotaAllows(job, plan->seats)) return std::nullopt;
  return plan;
}

void Reserver::Replace(std::optional<Reservation> next) {
  absl::btree_map<WorkerId, Resources> needs;
  for (const Seat& seat : next ? next->plan.seats : Seats())
    needs[seat.worker] += NeedOn(roster_[seat.worker].kind, shapes_[seat.shape]);
  for (const Seat& seat : reservation_ ? reservation_->plan.seats : Seats()) {
    Worker* worker = roster_.Find(seat.worker);
    if (worker != nullptr && !needs.contains(seat.worker)) roster_.SetHold(*worker, std::nullopt);
  }
  for (auto& [worker, need] : needs)
    roster_.SetHold(roster_[worker], Hold{.need = std::move(need), .by = next->plan.at});

  has_let_go_ |= reservation_.has_value();
  reservation_ = std::move(next);
  next_review_ = now_.mono + kReviewInterval;
  reviewed_changes_ = roster_.changes();
}

std::optional<Duration> Reserver::TimeToNextLook() const {
  Duration wait = next_look_ == MonoTime::max() ? Duration::max() : next_look_ - now_.mono;
  if (reservation_)
    wait = std::min(wait, std::max(next_review_ - now_.mono, reservation_->plan.at - now_.wall));
  if (wait == Duration::max()) return std::nullopt;
  return std::max(wait, Duration(0));
}

}  // namespace muster::core
