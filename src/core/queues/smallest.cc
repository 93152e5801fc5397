#include "core/queues/smallest.h"

#include <algorithm>
#include <limits>

#include "base/limits.h"

namespace muster::core {
namespace {

// A small job's handicap is this many times what it would take on the whole pool.
constexpr std::int64_t kHandicapFactor = 64;
constexpr std::int64_t kLongestHandicap = Duration(std::chrono::days(1)).count();
constexpr std::int64_t kMostMicros = std::int64_t{1} << 56;

}  // namespace

Duration HandicapOf(std::span<const NewGroup> groups, const Resources& pool) {
  // Jobs that come before any worker must still be told apart.
  const Resources usual{.cpu_millis = 16'000, .memory_bytes = 64 * kGiB, .gpu_millis = kWholeGpu};
  std::int64_t micros = 1;
  for (const auto& [count, policy] : groups) {
    if (policy.time_limit == Duration(0)) return Duration(0);
    const std::int64_t share = DominantShare(policy.resources, pool.cpu_millis > 0 ? pool : usual);
    const std::int64_t each =
        Scale(policy.time_limit.count(), share * kHandicapFactor, kWholeShare, kMostMicros);
    micros = std::min(micros + Scale(each, count, 1, kMostMicros), kMostMicros);
  }
  // It nears the longest without reaching it, so that large jobs are still in order of size.
  return Duration(1 + Scale(micros, kLongestHandicap, micros + kLongestHandicap, kLongestHandicap));
}

JobId RoundOf(const JobRecord& job, const Leaf& leaf) {
  const bool untimed_waits =
      leaf.round_has_untimed && (leaf.lanes.has_untimed() || leaf.arrivals() > 0);
  return job.handicap > Duration(0) && untimed_waits ? job.id : leaf.round;
}

void JoinRound(const JobRecord& job, Leaf& leaf) {
  if (job.round > leaf.round) leaf.round_has_untimed = false;
  leaf.round = std::max(leaf.round, job.round);
  leaf.round_has_untimed |= job.round == leaf.round && job.handicap == Duration(0);
}

Precedence SmallestFirst(const JobRecord& job, bool priority_first) {
  const Duration due = (job.submitted_at + job.handicap).time_since_epoch();
  return {.major = priority_first ? -std::int64_t{job.priority} : 0,
          .minor = static_cast<std::int64_t>(Number(job.round)),
          .turn = job.handicap > Duration(0) ? static_cast<std::uint64_t>(due.count())
                                             : std::numeric_limits<std::uint64_t>::max()};
}

}  // namespace muster::core
