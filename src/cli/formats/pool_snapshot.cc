#include "cli/formats/pool_snapshot.h"

#include <algorithm>
#include <ranges>

#include "cli/formats/fields.h"
#include "cli/formats/job_view.h"
#include "cli/formats/queue_view.h"
#include "cli/formats/worker_view.h"

namespace muster::cli {
namespace {

constexpr std::int64_t kRecentWaitMillis = 60'000;
// One ending in the first instant of a history is no rate to go by.
constexpr std::int64_t kShortestSpanMillis = 1'000;

}  // namespace

v1::Resources PoolSnapshot::Used() const {
  const auto within = [&](const std::string& type, std::int64_t offered) {
    const auto found = root.used().find(type);
    return found == root.used().end() ? 0 : std::min(found->second, offered);
  };
  v1::Resources used;
  used.set_cpu_millis(within("cpu", capacity.cpu_millis()));
  used.set_memory_bytes(within("memory", capacity.memory_bytes()));
  used.set_gpu_millis(within("gpu", capacity.gpu_millis()));
  for (const auto& [name, offered] : capacity.named()) {
    (*used.mutable_named())[name] = within(name, offered);
  }
  return used;
}

double PoolSnapshot::EndedPerSecond(int steps) const {
  std::int64_t ended = 0;
  std::int64_t span = kShortestSpanMillis;
  for (const auto& point : history.points() | std::views::reverse | std::views::take(steps)) {
    ended += point.succeeded() + point.failed();
    span = std::max(span, history.now_unix_ms() - point.at_unix_ms());
  }
  return static_cast<double>(ended) / FromThousandths(span);
}

const v1::History::Point* PoolSnapshot::LatestWait() const {
  for (const v1::History::Point& point : history.points() | std::views::reverse) {
    if (history.now_unix_ms() - point.at_unix_ms() > kRecentWaitMillis) break;
    if (point.has_wait_p50_ms()) return &point;
  }
  return nullptr;
}

Json SnapshotJson(const PoolSnapshot& pool) {
  const v1::History::Point* wait = pool.LatestWait();
  return Json::Object(
      {{"partition", pool.root.partition()},
       {"at", Timestamp(pool.history.now_unix_ms())},
       {"capacity", ResourcesJson(pool.capacity)},
       {"used", ResourcesJson(pool.Used())},
       {"unfinished_jobs", pool.root.jobs()},
       {"running", pool.root.running()},
       {"backlog", BacklogOf(pool.root)},
       {"ended_per_second", pool.EndedPerSecond()},
       {"wait_p50_seconds", wait != nullptr ? Json(wait->wait_p50_ms() / 1000) : Json()},
       {"wait_p95_seconds", wait != nullptr ? Json(wait->wait_p95_ms() / 1000) : Json()},
       {"overview", OverviewJson(pool.overview)},
       {"queues", Json::Array(pool.leaves, QueueJson)},
       {"jobs", Json::Array(pool.jobs, JobJson)},
       {"workers", Json::Array(pool.workers, WorkerJson)}});
}

}  // namespace muster::cli
