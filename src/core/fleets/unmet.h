#pragma once

#include <cstdint>
#include <span>

#include "core/fleets/supply.h"
#include "core/workers/roster.h"

// How many more workers the waiting tasks would fill, and of which fleets.
namespace muster::core {

struct Uptake {
  std::int64_t workers = 0;
  std::int64_t tasks = 0;        // That they would hold.
  std::int64_t together = 1;     // The most that one of their gangs needs.
  bool is_first_choice = false;  // Of a task that waits for it.
  std::int64_t waiting = 0;      // Tasks that it suits, whether or not quota and room allow them.
};

// One for each supply. It charges the tree for imaginary grants, and leaves it as it was.
std::vector<Uptake> PackUnmetDemand(std::span<const Supply> supplies, const Shapes& shapes,
                                    Tree& tree, const JobBook& jobs, const Roster& roster);

}  // namespace muster::core
