// How workers join, stay and go.
#include <algorithm>

#include "core/workers/roster.h"

namespace muster::core {

Worker& Roster::Add(const std::string& name) {
  const WorkerId id = TakeNext(next_id_);
  by_name_.emplace(name, id);
  Worker& worker = workers_[id];
  worker.id = id;
  return worker;
}

void Roster::Restore(WorkerRecord record) {
  Worker& worker = Add(record.profile->name);
  SetProfile(worker, *record.profile);
  worker.status = record.status;
  worker.dirty = true;  // So that loading does not count as a change.
  for (AttemptRecord& held : record.attempts) {
    Job& job = jobs_[held.job];
    const Policy& policy = *job.GroupOf(held.task).policy;
    Shape shape = ShapeOf(policy, worker.kind.target);
    shape.resources = std::move(held.resources);
    const Attempt attempt{.job = held.job,
                          .shape = shapes_.Acquire(shape),
                          .task = held.task,
                          .priority = job.record.priority,
                          .status = held.status,
                          .in_gang = job.record.gang.has_value(),
                          .cards = held.cards,
                          .since = held.since,
                          .time_limit = policy.time_limit};
    worker.attempts.Append(held.id, attempt);
    Book(worker, held.id, attempt, +1);
    jobs_.RestorePlaced(job, held.task, {.worker = worker.id, .attempt = held.id},
                        held.status.started);
  }
  worker.dirty = false;

  SetDeadline(worker, Timer::Kind::kDrainDeadline, worker.status.drain_deadline);
  SetDeadline(worker, Timer::Kind::kEnable, worker.status.disabled_until);
  if (worker.status.lost_at) {
    archive_.Set(*worker.status.lost_at + kLostWorkerMemory, worker.id);
  } else {
    worker.heard_at = now_.mono;
    ArmLease(worker);
    SetCounted(worker, true);
    worker.is_awaited = true;
    ++awaited_;
  }
  Reindex(worker);
}

// It must be taking no work.
void Roster::SetProfile(Worker& worker, WorkerProfile profile) {
  worker.free += profile.capacity;
  worker.free -= worker.profile->capacity;
  worker.cards = Cards(profile.capacity);
  for (const auto& [id, attempt] : worker.attempts)
    worker.cards.Add(attempt.cards, shapes_[attempt.shape].resources.gpu_millis, -1);
  SetLabelled(worker, false);
  worker.kind = KindOf(profile, config_.label_defaults);
  worker.is_in_fleet = !profile.fleet.empty();
  worker.profile = std::move(profile);
  SetLabelled(worker, true);
  worker.is_cordoned = CordonOf(worker) != nullptr;
}

void Roster::SetLabelled(const Worker& worker, bool labelled) {
  for (const auto& label : worker.kind.labels) {
    const auto entry = by_label_.try_emplace(label).first;
    SetMembership(entry->second, worker.id, labelled);
    if (entry->second.empty()) by_label_.erase(entry);
  }
}

void Roster::SetCounted(Worker& worker, bool counted) {
  if (std::exchange(worker.is_counted, counted) == counted) return;
  tree_.AddCapacity(worker.profile->capacity, counted ? +1 : -1);
  deployments_.CountWorker(*worker.profile, counted ? +1 : -1);
  if (counted) {
    worker.node = &nodes_.Enter(worker.profile->node);
    return;
  }
  if (std::exchange(worker.is_awaited, false)) --awaited_;
  nodes_.Update(worker, /*is_present=*/false);
  nodes_.Leave(*std::exchange(worker.node, nullptr));
}

void Roster::OnSync(SessionId session, Sync sync) {
  if (sync.hello && !by_session_.contains(session)) {
    if (auto greeted = Greet(session, *std::move(sync.hello)); !greeted)
      TurnAway(session, std::move(greeted));
  }
  const auto known = by_session_.find(session);
  if (known == by_session_.end()) return;
  Worker& worker = workers_.at(known->second);
  worker.WarmUp();
  if (!sync.started.empty() || !sync.finished.empty()) worker.attempts.WarmFront();
  worker.heard_at = now_.mono;
  worker.leaving = sync.leaving;
  worker.prefetch_depth = sync.prefetch;
  OrdersFor(worker).acknowledged = sync.sequence;

  for (const AttemptId id : sync.given_back) OnGivenBack(worker, id);
  for (const AttemptId id : sync.started) OnStarted(worker, id);
  for (Report& report : sync.finished) OnFinished(worker, report);
  MirrorSlots(worker);

  // The slack keeps a depth that wavers from sending work to and fro.
  if (!worker.TakesWork()) {
    RecallBeyond(worker, 0);
  } else if (worker.prefetched.size() > std::size_t{2} * worker.prefetch_depth) {
    RecallBeyond(worker, worker.prefetch_depth);
  }
  Reindex(worker);

  if (!worker.leaving || !worker.attempts.empty()) return;
  Hangup(worker, Result<>());
  Lose(worker, "left");
  // An operator's word outlasts the process, so a disabled worker is remembered.
  if (!worker.status.disabled) Forget(worker);
}

Result<> Roster::Greet(SessionId session, Hello hello) {
  const auto known = by_name_.find(hello.profile.name);
  const bool is_new = known == by_name_.end();
  if (!is_new) {
    MUSTER_TRY(CheckClaim(workers_.at(known->second), hello));
  }
  if (!hello.profile.target.version.empty()) {
    MUSTER_TRY(deployments_.Admit(hello.profile.target));
  }
  Worker& worker = is_new ? Add(hello.profile.name) : workers_.at(known->second);
  if (!is_new) {
    Hangup(worker, Fail(Code::kUnavailable, "the worker has opened a newer stream"));
    if (worker.profile->incarnation != hello.profile.incarnation) {
      worker.former_incarnation = worker.profile->incarnation;
      Lose(worker, "was restarted");
      // Whoever restarted it may well have mended it.
      if (!worker.status.fault.empty()) MUSTER_CHECK(Change(worker.profile->name, {}));
    }
  }
  if (const auto lost_at = std::exchange(worker.status.lost_at, std::nullopt)) {
    archive_.Cancel(*lost_at + kLostWorkerMemory, worker.id);
  }
  SetCounted(worker, false);
  SetProfile(worker, std::move(hello.profile));
  SetCounted(worker, true);
  worker.status.connection = hello.connection;
  worker.session = session;
  worker.loss_is_counted = false;
  by_session_.emplace(session, worker.id);
  worker.heard_at = now_.mono;
  ArmLease(worker);
  Touch(worker);

  OrdersFor(worker) = {.session = session, .lease = config_.lease};
  Reconcile(worker, std::move(hello.held));
  return {};
}

Result<> Roster::CheckClaim(Worker& worker, const Hello& hello) const {
  if (worker.profile->incarnation == hello.profile.incarnation) {
    // A hello that was overtaken would disown attempts that the worker has been granted since.
    if (hello.connection > worker.status.connection) return {};
    return Fail(Code::kUnavailable, "the worker has opened a newer stream");
  }
  // A hello that a dead process sent long ago must not cost its successor any task.
  if (hello.profile.incarnation == worker.former_incarnation && !worker.session &&
      !worker.status.lost_at) {
    return Fail(Code::kUnavailable, "a newer worker named {} still has its lease",
                worker.profile->name);
  }
  if (!worker.session) return {};

  // The stream of a machine that lost power looks open. Only a heartbeat proves that it is alive.
  if (std::exchange(worker.rival_incarnation, hello.profile.incarnation) !=
      hello.profile.incarnation) {
    worker.rival_since = now_.mono;
  }
  if (worker.heard_at > worker.rival_since) {
    return Fail(Code::kAlreadyExists, "a worker named {} is running on {}; choose another --name",
                worker.profile->name, worker.profile->node);
  }
  return Fail(Code::kUnavailable,
              "a worker named {} seems to be connected; waiting to see if it is",
              worker.profile->name);
}

// Adopts what both sides know, takes back what never arrived, and disowns the rest.
void Roster::Reconcile(Worker& worker, std::vector<AttemptId> held) {
  std::ranges::sort(held);
  std::vector<AttemptId> missing;
  worker.recalled = 0;
  for (auto& [id, attempt] : worker.attempts) {
    attempt.recalled = false;
    if (!std::ranges::binary_search(held, id)) {
      missing.push_back(id);
    } else if (attempt.status.stop != StopCause::kNone) {
      OrdersFor(worker).stop.push_back(id);
    }
  }
  for (const AttemptId id : missing) {
    if (!AnnounceAgain(worker, id, worker.attempts.at(id))) OnGivenBack(worker, id);
  }
  for (const AttemptId id : held) {
    if (!worker.attempts.contains(id)) OrdersFor(worker).abandon.push_back(id);
  }
  RecallMisrouted(worker);
}

void Roster::OnDisconnect(SessionId session) {
  const auto known = by_session_.find(session);
  if (known != by_session_.end()) Hangup(workers_.at(known->second), std::nullopt);
}

void Roster::TurnAway(SessionId session, Result<> status) {
  last_orders_.push_back({.session = session, .close = std::move(status)});
}

void Roster::Dismiss(Worker& worker, const std::string& why) {
  Hangup(worker, Result<>());
  Lose(worker, why);
  Forget(worker);
}

// The worker keeps its attempts for as long as its lease runs.
void Roster::Hangup(Worker& worker, std::optional<Result<>> status) {
  if (!worker.session) return;
  const Orders unsent = std::exchange(OrdersFor(worker), {});
  if (status) {
    last_orders_.push_back({.session = *worker.session,
                            .acknowledged = unsent.acknowledged,
                            .close = std::move(status)});
  }
  by_session_.erase(*worker.session);
  worker.session.reset();
  Reindex(worker);
}

// A heartbeat does not move the timer: when it fires, it is set again for what is left.
void Roster::ArmLease(Worker& worker) {
  leases_.Cancel(worker.lease_check_at, worker.id);
  worker.lease_check_at = std::max(worker.heard_at, stall_ended_at_) + config_.lease;
  leases_.Set(worker.lease_check_at, worker.id);
}

void Roster::Lose(Worker& worker, const std::string& why) {
  if (worker.status.lost_at) return;
  while (!worker.attempts.empty()) OnLost(worker, worker.attempts.begin()->first, why);
  leases_.Cancel(worker.lease_check_at, worker.id);
  SetDeadline(worker, Timer::Kind::kDrainDeadline, std::nullopt);
  worker.status.lost_at = now_.wall;
  SetCounted(worker, false);
  archive_.Set(now_.wall + kLostWorkerMemory, worker.id);
  Touch(worker);
  Reindex(worker);
}

void Roster::Forget(Worker& worker) {
  archive_.Cancel(worker.status.lost_at.value_or(WallTime()) + kLostWorkerMemory, worker.id);
  SetDeadline(worker, Timer::Kind::kEnable, std::nullopt);
  SetLabelled(worker, false);
  --(census_.*worker.counted_as);
  if (worker.dirty) std::erase(dirty_, &worker);
  if (worker.orders != kNoOrders) with_orders_[worker.orders] = nullptr;
  forgotten_.push_back(worker.profile->name);
  by_name_.erase(worker.profile->name);
  workers_.erase(WorkerId{worker.id});
}

// Steps come at least four times a lease, so a long gap means that the server itself stood still.
MonoTime Roster::NextLeaseCheck() const {
  if (leases_.size() == 0) return MonoTime::max();
  return std::min(leases_.Next(), stepped_at_ + config_.lease / 4);
}

void Roster::FireTimers() {
  // Heartbeats may be waiting unread after a stall, so every lease then starts afresh.
  if (now_.mono - std::exchange(stepped_at_, now_.mono) > config_.lease / 2) {
    stall_ended_at_ = now_.mono;
  }
  while (const std::optional<WorkerId> id = leases_.PopDue(now_.mono)) {
    Worker& worker = workers_.at(*id);
    ArmLease(worker);
    if (worker.lease_check_at > now_.mono) continue;
    Hangup(worker, Fail(Code::kUnavailable, "the worker's lease ran out"));
    Lose(worker, "fell silent for a whole lease");
  }
  while (const std::optional<WorkerId> id =
             archive_.PopDue(archive_.size() > kMaxLostWorkers ? archive_.Next() : now_.wall)) {
    Forget(workers_.at(*id));
  }
  FireDeadlines();
}

}  // namespace muster::core
