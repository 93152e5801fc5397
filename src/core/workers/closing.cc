// How workers are closed to new work, by name, by label or for a fault, and opened again.
#include <algorithm>

#include "core/workers/roster.h"

namespace muster::core {

void Roster::SetDeadline(Worker& worker, Timer::Kind kind, std::optional<WallTime> deadline) {
  std::optional<WallTime>& stored =
      kind == Timer::Kind::kEnable ? worker.status.disabled_until : worker.status.drain_deadline;
  const Timer timer{.kind = kind, .worker = worker.id};
  if (stored) timers_.Cancel(*stored, timer);
  stored = deadline;
  if (deadline) timers_.Set(*deadline, timer);
}

Result<WorkerView> Roster::Change(const std::string& name, const WorkerChange& change) {
  const auto known = by_name_.find(name);
  if (known == by_name_.end()) {
    return Fail(Code::kNotFound, "no worker is named {}; `muster workers` lists them", name);
  }
  Worker& worker = workers_.at(known->second);
  worker.status.disabled = change.disabled;
  worker.status.fault.clear();
  const bool expires = change.disabled && change.expiry;
  SetDeadline(worker, Timer::Kind::kEnable,
              expires ? std::optional(now_.wall + *change.expiry) : std::nullopt);
  if (!change.disabled) SetDeadline(worker, Timer::Kind::kDrainDeadline, std::nullopt);
  if (change.drain_deadline && !worker.status.lost_at)
    SetDeadline(worker, Timer::Kind::kDrainDeadline, now_.wall + *change.drain_deadline);
  if (change.disabled) RecallBeyond(worker, 0);
  Reindex(worker);
  Touch(worker);
  return View(worker);
}

Result<std::vector<WorkerView>> Roster::Change(const Labels& labels, const WorkerChange& change) {
  if (labels.empty()) return Fail(Code::kInvalid, "name a worker, or give at least one label");
  const bool existed =
      std::erase_if(cordons_, [&](const Cordon& cordon) { return cordon.labels == labels; }) > 0;
  if (!change.disabled && !existed) {
    return Fail(Code::kNotFound,
                "nothing is disabled by exactly those labels; `muster workers --summary` lists "
                "what is");
  }
  if (change.disabled) {
    if (cordons_.size() >= kMaxCordons) {
      return Fail(Code::kConflict, "{} sets of labels are disabled already; enable one first",
                  kMaxCordons);
    }
    cordons_.push_back({.labels = labels});
    if (change.expiry) cordons_.back().until = now_.wall + *change.expiry;
  }
  return Recheck(labels);
}

// Otherwise a broken worker, being always free, would draw every task and use up its retries.
void Roster::SetAside(Worker& worker, const std::string& fault) {
  if (worker.status.disabled) return;
  const Duration time = Doubled(config_.set_aside, worker.status.faults++, kLongestSetAside);
  MUSTER_CHECK(Change(worker.profile->name, {.disabled = true, .expiry = time}));
  worker.status.fault = fault.empty() ? "it gave no cause" : fault;
  worker.loss_is_counted = false;
}

void Roster::SetRetiring(Worker& worker, bool retiring) {
  worker.status.retiring = retiring;
  if (retiring) RecallBeyond(worker, 0);
  Reindex(worker);
  Touch(worker);
}

const Cordon* Roster::CordonOf(const Worker& worker) const {
  const auto found = std::ranges::find_if(cordons_, [&](const Cordon& cordon) {
    return std::ranges::includes(worker.kind.labels, cordon.labels);
  });
  return found == cordons_.end() ? nullptr : &*found;
}

// After a change to the cordon of these labels.
std::vector<WorkerView> Roster::Recheck(const Labels& labels) {
  cordons_changed_ = true;
  std::vector<WorkerView> views;
  const auto candidates = by_label_.find(*labels.begin());
  if (candidates == by_label_.end()) return views;
  for (const WorkerId id : candidates->second) {
    Worker& worker = workers_.at(id);
    if (!std::ranges::includes(worker.kind.labels, labels)) continue;
    worker.is_cordoned = CordonOf(worker) != nullptr;
    if (worker.is_cordoned) RecallBeyond(worker, 0);
    Reindex(worker);
    views.push_back(View(worker));
  }
  std::ranges::sort(views, {}, [](const WorkerView& view) { return view.profile.name; });
  return views;
}

WallTime Roster::NextTimer() const {
  WallTime next = std::min(timers_.Next(), archive_.Next());
  for (const Cordon& cordon : cordons_) next = std::min(next, cordon.until.value_or(next));
  return next;
}

void Roster::FireDeadlines() {
  while (const std::optional<Timer> timer = timers_.PopDue(now_.wall)) {
    Worker& worker = workers_.at(timer->worker);
    if (timer->kind == Timer::Kind::kEnable) {
      MUSTER_CHECK(Change(worker.profile->name, {.disabled = false}));
      continue;
    }
    worker.status.drain_deadline.reset();
    Touch(worker);
    for (const auto& [id, attempt] : worker.attempts) Stop(worker, id, StopCause::kDrain);
  }
  for (std::size_t i = cordons_.size(); i-- > 0;) {
    if (cordons_[i].until.value_or(WallTime::max()) <= now_.wall)
      MUSTER_CHECK(Change(Labels(cordons_[i].labels), {.disabled = false}));
  }
}

}  // namespace muster::core
