#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/jobs/job.h"
#include "core/queues/queue.h"

// Who may preempt whom, and which victims cost least.
namespace muster::core {

// Where a task may look for victims: in the leaves whose fork with its own is between these depths.
struct Reach {
  int shallowest = 0;
  int deepest = 0;
  Resources quota_lack;  // What must end for every maximum on its path to admit it.
};

// Nothing unless the task fits in a guarantee that is not being met.
std::optional<Reach> ReachOf(const Queue& leaf, const Resources& ask);

// An attempt, and with it the rest of its gang.
struct Victim {
  WorkerId worker{};
  AttemptId attempt{};
  JobId gang{};                          // 0 if it is in none.
  const Resources* resources = nullptr;  // What its queue loses.
  Resources frees;                       // Of the room or the quota that is being sought.
  const Queue* leaf = nullptr;
  const Queue* fork = nullptr;  // The guarantees below this protect it.
  // Its priority beside the asker's, as their fork sees them, and then its own.
  std::pair<std::int64_t, std::int32_t> worth;

  [[nodiscard]] bool EndsWith(const Victim& other) const {
    return gang == JobId{} ? attempt == other.attempt : gang == other.gang;
  }
};
using Victims = std::vector<Victim>;

bool IsAmong(const Victim& victim, const Victims& victims);

// Whether its queues keep their guarantees if it ends as well as `chosen`.
bool CanSpare(const Victim& victim, const Victims& chosen, const Resources& lack);

// Adds to `chosen` until they free `lack`: from the lowest priorities that suffice, as few as
// possible, and the newest among equals.
std::optional<Victims> ChooseVictims(std::span<const Victim> candidates, const Resources& lack,
                                     const Victims& chosen = {});

bool IsCheaper(const Victims& one, const Victims& other);

}  // namespace muster::core
