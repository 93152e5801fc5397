#include "core/workers/roster.h"

#include <algorithm>

namespace muster::core {
namespace {

WorkerState StateOf(const Worker& worker) {
  if (worker.status.lost_at) return WorkerState::kLost;
  const bool closed = worker.IsClosed();
  if (worker.attempts.empty()) return closed ? WorkerState::kDisabled : WorkerState::kIdle;
  return closed ? WorkerState::kDraining : WorkerState::kBusy;
}

std::int64_t PoolView::* CensusOf(const Worker& worker) {
  if (worker.status.lost_at) return &PoolView::lost;
  if (worker.IsClosed()) return &PoolView::disabled;
  if (worker.attempts.empty()) return &PoolView::idle;
  return worker.started == 0 ? &PoolView::assigned : &PoolView::busy;
}

}  // namespace

const Worker* Roster::Find(WorkerId id) const {
  const auto entry = workers_.find(id);
  return entry == workers_.end() ? nullptr : &entry->second;
}

Worker* Roster::Find(WorkerId id) {
  const auto entry = workers_.find(id);
  return entry == workers_.end() ? nullptr : &entry->second;
}

void Roster::Reindex(Worker& worker) {
  ++changes_;
  if (!worker.TakesWork()) worker.hold.reset();
  if (worker.hold) {
    Resources coming;
    for (const auto& [id, attempt] : worker.attempts) {
      if (attempt.status.has_slot && attempt.EndsBy() <= worker.hold->by)
        coming += shapes_[attempt.shape].resources;
    }
    worker.hold->kept_free = Beyond(worker.hold->need, coming);
  }
  index_.Update(worker);
  if (worker.is_in_fleet && worker.is_counted) nodes_.Update(worker, /*is_present=*/true);
  if (worker.counted_as != nullptr) --(census_.*worker.counted_as);
  worker.counted_as = CensusOf(worker);
  ++(census_.*worker.counted_as);
}

PoolView Roster::Census() const {
  PoolView view = census_;
  view.registered = std::ssize(workers_) - view.lost;
  view.cordons = cordons_;
  return view;
}

void Roster::Touch(Worker& worker) {
  ++changes_;
  if (!std::exchange(worker.dirty, true)) dirty_.push_back(&worker);
}

// Orders for a worker with no stream are dropped. Its next hello makes up for them.
Orders& Roster::OrdersFor(Worker& worker) {
  if (worker.orders == kNoOrders) {
    worker.orders = orders_.size();
    orders_.push_back({.session = worker.session.value_or(SessionId{})});
    with_orders_.push_back(&worker);
  }
  return orders_[worker.orders];
}

void Roster::Flush(Changes& changes) {
  if (std::exchange(cordons_changed_, false)) changes.cordons = cordons_;
  changes.forgotten_workers = std::exchange(forgotten_, {});
  changes.workers.reserve(dirty_.size());
  for (std::size_t i = 0; i < dirty_.size(); ++i) {
    if (i + 4 < dirty_.size()) dirty_[i + 4]->WarmUp();
    if (i + 2 < dirty_.size()) dirty_[i + 2]->attempts.WarmFront();
    dirty_[i]->dirty = false;
    changes.workers.push_back(RecordOf(*dirty_[i]));
  }
  dirty_.clear();

  changes.orders = std::exchange(last_orders_, {});
  changes.orders.reserve(changes.orders.size() + orders_.size());
  for (Worker* worker : with_orders_) {
    if (worker == nullptr) continue;
    Orders& orders = orders_[std::exchange(worker->orders, kNoOrders)];
    if (worker->session) changes.orders.push_back(std::move(orders));
  }
  orders_.clear();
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
                               .status = attempt.status,
                               .cards = attempt.cards,
                               .since = attempt.since});
  }
  return record;
}

WorkerView Roster::View(const Worker& worker) const {
  WorkerView view{
      .profile = *worker.profile,
      .state = StateOf(worker),
      .connected = worker.session.has_value(),
      .used = worker.profile->capacity,
      .with_slot = static_cast<std::uint32_t>(worker.attempts.size() - worker.prefetched.size()),
      .prefetched = static_cast<std::uint32_t>(worker.prefetched.size()),
      .disabled_until = worker.status.disabled_until,
      .retiring = worker.status.retiring,
      .fault = worker.status.fault};
  view.used -= worker.free;
  if (worker.is_cordoned) view.cordon = *CordonOf(worker);
  return view;
}

std::vector<Occupant> Roster::OccupantsOf(const Worker& worker) const {
  std::vector<Occupant> occupants;
  for (const auto& [id, attempt] : worker.attempts) {
    if (!attempt.status.has_slot) continue;
    auto place = std::ranges::lower_bound(occupants, attempt.job, {}, &Occupant::job);
    if (place == occupants.end() || place->job != attempt.job) {
      const Job& job = jobs_[attempt.job];
      place = occupants.insert(
          place,
          {.job = attempt.job, .queue = job.leaf->record.path, .user = job.record.owner.user});
    }
    ++place->tasks;
    place->resources += shapes_[attempt.shape].resources;
  }
  return occupants;
}

std::vector<WorkerView> Roster::Views(const WorkerQuery& query) const {
  std::vector<WorkerView> views;
  auto [entry, end] = query.name.empty()
                          ? std::pair(by_name_.upper_bound(query.after), by_name_.end())
                          : by_name_.equal_range(query.name);
  for (; entry != end && views.size() < query.limit; ++entry) {
    const Worker& worker = workers_.at(entry->second);
    views.push_back(View(worker));
    if (query.with_occupants) views.back().occupants = OccupantsOf(worker);
  }
  return views;
}

}  // namespace muster::core
