#pragma once

#include <cstdint>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/queues/lanes.h"
#include "core/queues/load.h"
#include "core/queues/rank.h"

namespace muster::core {

enum class LeafId : std::uint64_t {};
struct Queue;

// The work in a leaf queue. It is apart from the queue, so that a new tree can hang it elsewhere
// without touching a job.
//
// Tasks pass from its arrival line to its ready queue, which has a limit, and only ready tasks are
// placed. The front of the arrival line is in memory; the rest is parked in the store.
struct Leaf {
  LeafId id{};
  QueueRecord record;
  Queue* queue = nullptr;
  std::int64_t max_ready = 0;
  std::int64_t max_arrivals = 0;

  std::int64_t jobs = 0;  // Unfinished, and in memory.
  std::int64_t ready = 0;
  std::int64_t arriving = 0;  // Tasks of live jobs that are not ready yet.
  std::int64_t attempts = 0;

  absl::btree_set<Rank> line;      // Live jobs with arriving tasks, unless something holds them.
  absl::btree_set<Rank> parkable;  // Those of `line` that need nothing from memory.
  absl::btree_set<Rank> parking;   // Parked, but in memory until the store is known to have them.
  Rank parked_from = kLastRank;    // No parked job ranks before this.

  // For the order `smallest`.
  JobId round{};
  bool round_has_untimed = false;

  Lanes lanes;
  LaneEntry cursor;  // Of the present Walk.
  Load load;
  absl::btree_map<OwnerId, Account> accounts;
  Tally<std::pair<std::int32_t, ShapeId>> prefetched;  // By priority and shape.
  Tally<std::string> deployments;                      // Of `jobs`.

  // For preemption.
  MonoTime short_since;
  std::uint64_t short_in_round = 0;
  MonoTime next_reclaim_at;
  std::uint64_t failed_at_change = 0;
  MonoTime no_prefetch_until;

  // For telling a refused client how long to wait.
  std::int64_t granted = 0;
  MonoTime granted_since;
  std::int64_t granted_per_second = 0;

  [[nodiscard]] std::int64_t arrivals() const { return arriving + record.parked_tasks; }
  [[nodiscard]] bool IsUnused() const {
    return jobs == 0 && record.parked_jobs == 0 && accounts.empty();
  }
  [[nodiscard]] bool CouldAdmit() const {
    return ready < max_ready && (!line.empty() || record.parked_jobs > 0);
  }
  // A parked job might be next in line.
  [[nodiscard]] bool NeedsParked() const {
    return record.parked_jobs > 0 && (line.empty() || *line.begin() >= parked_from);
  }
};

}  // namespace muster::core
