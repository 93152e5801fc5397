#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <string>

#include <absl/container/btree_set.h>

#include "core/records.h"

namespace muster::core {

// A job's place in line: higher priority first, then earlier submission.
struct Rank {
  std::int32_t priority = 0;
  JobId job{};

  std::strong_ordering operator<=>(const Rank& other) const {
    return priority != other.priority ? other.priority <=> priority : job <=> other.job;
  }
  bool operator==(const Rank&) const = default;
};

constexpr Rank kFirstRank{.priority = std::numeric_limits<std::int32_t>::max()};
constexpr Rank kLastRank{.priority = std::numeric_limits<std::int32_t>::min(),
                         .job = JobId{std::numeric_limits<std::int64_t>::max()}};

enum class LeafId : std::uint64_t {};

// A queue that holds jobs. Tasks pass from its arrival line to its ready queue, which has a limit,
// and only ready tasks are placed. The front of the arrival line is in memory; the rest is parked
// in the store.
struct Leaf {
  LeafId id{};
  QueueRecord record;
  std::int64_t jobs = 0;  // In memory, in any phase.
  std::int64_t ready = 0;
  std::int64_t arriving = 0;  // Tasks of live jobs that are not ready yet.

  absl::btree_set<Rank> line;      // Live jobs with arriving tasks, unless something holds them.
  absl::btree_set<Rank> parkable;  // Those of `line` that need nothing from memory.
  absl::btree_set<Rank> parking;   // Parked, but in memory until the store is known to have them.
  Rank parked_from = kLastRank;    // No parked job ranks before this.

  // For telling a refused client how long to wait.
  std::int64_t granted = 0;
  MonoTime granted_since;
  std::int64_t granted_per_second = 0;

  [[nodiscard]] std::int64_t arrivals() const { return arriving + record.parked_tasks; }
  // A parked job might be next in line.
  [[nodiscard]] bool NeedsParked() const {
    return record.parked_jobs > 0 && (line.empty() || *line.begin() >= parked_from);
  }
};

}  // namespace muster::core
