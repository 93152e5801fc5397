#include "core/placement/worker_index.h"

#include <limits>

namespace muster::core {
namespace {

using Fit = std::pair<Resources, WorkerId>;
constexpr WorkerId kLastWorker{std::numeric_limits<std::uint64_t>::max()};

// Each step passes over all workers that fall short in the same way.
const Fit* FirstFit(const absl::btree_set<Fit>& by_free, const Resources& need) {
  const auto with_memory_from = [&](std::int64_t cpu_millis) {
    return by_free.lower_bound(
        {{.cpu_millis = cpu_millis, .memory_bytes = need.memory_bytes}, WorkerId{}});
  };
  for (auto entry = with_memory_from(need.cpu_millis); entry != by_free.end();) {
    const Resources& free = entry->first;
    if (free.Covers(need)) return &*entry;
    entry = free.memory_bytes < need.memory_bytes ? with_memory_from(free.cpu_millis)
                                                  : by_free.upper_bound({free, kLastWorker});
  }
  return nullptr;
}

}  // namespace

void WorkerIndex::Update(const Worker& worker) {
  const Resources free = worker.Unclaimed();
  auto found = entries_.find(worker.id);
  if (found == entries_.end()) {
    if (!worker.TakesWork()) return;
    const WorkerKind kind{.capacity = worker.profile.capacity,
                          .runs_commands = worker.profile.runs_commands,
                          .handlers = worker.profile.handlers,
                          .takes_users = worker.profile.takes_users};
    const Entry entry{.in_class = classes_.try_emplace(kind).first, .free = free};
    ++entry.in_class->second.members;
    entry.in_class->second.by_free.emplace(free, worker.id);
    found = entries_.emplace(worker.id, entry).first;
  }
  Entry& entry = found->second;
  Class& group = entry.in_class->second;

  if (entry.prefetched) group.by_prefetched.erase({*entry.prefetched, worker.id});
  entry.prefetched.reset();
  if (!worker.TakesWork()) {
    group.by_free.erase({entry.free, worker.id});
    if (--group.members == 0) classes_.erase(entry.in_class);
    entries_.erase(found);
    return;
  }
  if (entry.free != free) {
    group.by_free.erase({entry.free, worker.id});
    entry.free = free;
    group.by_free.emplace(entry.free, worker.id);
  }
  if (worker.prefetched.size() < worker.prefetch_depth && !worker.attempts.empty() &&
      worker.claimed == Resources()) {
    entry.prefetched = worker.prefetched.size();
    group.by_prefetched.emplace(*entry.prefetched, worker.id);
  }
}

std::optional<WorkerId> WorkerIndex::BestFit(const Shape& shape) const {
  const Fit* best = nullptr;
  for (const auto& [kind, group] : classes_) {
    if (!Suits(kind, shape)) continue;
    const Fit* fit = FirstFit(group.by_free, shape.resources);
    if (fit != nullptr && (best == nullptr || *fit < *best)) best = fit;
  }
  if (best == nullptr) return std::nullopt;
  return best->second;
}

}  // namespace muster::core
