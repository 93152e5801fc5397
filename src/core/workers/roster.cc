#include "core/workers/roster.h"

#include <algorithm>

namespace muster::core {
namespace {

WorkerState StateOf(const Worker& worker) {
  if (worker.status.lost_at) return WorkerState::kLost;
  const bool closed = worker.status.disabled || worker.leaving;
  if (worker.attempts.empty()) return closed ? WorkerState::kDisabled : WorkerState::kIdle;
  return closed ? WorkerState::kDraining : WorkerState::kBusy;
}

}  // namespace

Worker* Roster::Find(WorkerId id) {
  const auto entry = workers_.find(id);
  return entry == workers_.end() ? nullptr : &entry->second;
}

void Roster::Touch(Worker& worker) {
  if (!std::exchange(worker.dirty, true)) dirty_.push_back(worker.id);
}

// Orders for a worker with no stream are dropped. Its next hello makes up for them.
Orders& Roster::OrdersFor(Worker& worker) {
  if (worker.orders) return *worker.orders;
  with_orders_.push_back(worker.id);
  return worker.orders.emplace();
}

void Roster::Flush(Changes& changes) {
  changes.forgotten_workers = std::exchange(forgotten_, {});
  for (const WorkerId id : dirty_) {
    const auto entry = workers_.find(id);
    if (entry == workers_.end()) continue;
    entry->second.dirty = false;
    changes.workers.push_back(RecordOf(entry->second));
  }
  dirty_.clear();

  changes.orders = std::exchange(last_orders_, {});
  for (const WorkerId id : with_orders_) {
    const auto entry = workers_.find(id);
    if (entry == workers_.end()) continue;
    Worker& worker = entry->second;
    std::optional<Orders> orders = std::exchange(worker.orders, std::nullopt);
    if (!orders || !worker.session) continue;
    orders->session = *worker.session;
    changes.orders.push_back(*std::move(orders));
  }
  with_orders_.clear();
}

WorkerRecord Roster::RecordOf(const Worker& worker) const {
  WorkerRecord record{.profile = worker.profile, .status = worker.status};
  record.attempts.reserve(worker.attempts.size());
  for (const auto& [id, attempt] : worker.attempts) {
    record.attempts.push_back({.id = id,
                               .job = attempt.job,
                               .task = attempt.task,
                               .resources = shapes_[attempt.shape].resources,
                               .status = attempt.status});
  }
  return record;
}

WorkerView Roster::View(const Worker& worker) {
  WorkerView view{
      .profile = worker.profile,
      .state = StateOf(worker),
      .connected = worker.session.has_value(),
      .used = worker.profile.capacity,
      .with_slot = static_cast<std::uint32_t>(worker.attempts.size() - worker.prefetched.size()),
      .prefetched = static_cast<std::uint32_t>(worker.prefetched.size())};
  view.used -= worker.free;
  return view;
}

std::vector<WorkerView> Roster::Views(const std::string& name) const {
  std::vector<WorkerView> views;
  const auto [first, end] =
      name.empty() ? std::pair(by_name_.begin(), by_name_.end()) : by_name_.equal_range(name);
  for (auto entry = first; entry != end; ++entry) views.push_back(View(workers_.at(entry->second)));
  return views;
}

bool Roster::AnySuits(const Shape& shape) const {
  return std::ranges::any_of(index_.classes(),
                             [&](const auto& entry) { return Suits(entry.first, shape); });
}

}  // namespace muster::core
