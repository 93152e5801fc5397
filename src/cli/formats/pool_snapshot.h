#pragma once

#include <cstdint>
#include <vector>

#include "cli/formats/json.h"
#include "muster/v1/activity.pb.h"
#include "muster/v1/pool.pb.h"
#include "muster/v1/queues.pb.h"

namespace muster::cli {

// A partition at one moment, for `muster top`. Its lists hold only their first few.
struct PoolSnapshot {
  v1::Queue root;
  v1::Resources capacity;
  v1::Overview overview;
  v1::History history;
  std::int64_t leaf_count = 0;
  std::vector<v1::Queue> leaves;  // Those with jobs first.
  std::vector<v1::Job> jobs;      // Unfinished; those that run first.
  std::vector<v1::Worker> workers;

  // Never above the capacity, though the queues count prefetched tasks too.
  [[nodiscard]] v1::Resources Used() const;
  // Attempts a second over the last `steps` of the history, the one under way included.
  [[nodiscard]] double EndedPerSecond(int steps = kRecentSteps) const;
  // The latest step in which any task started, of the last minute. Null if none did.
  [[nodiscard]] const v1::History::Point* LatestWait() const;

  static constexpr int kRecentSteps = 3;
};

// Tasks that have no slot yet.
inline std::int64_t BacklogOf(const v1::Queue& queue) {
  return queue.prefetched() + queue.queued() + queue.waiting();
}

Json SnapshotJson(const PoolSnapshot& pool);

}  // namespace muster::cli
