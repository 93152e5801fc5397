#pragma once

#include <cstdint>
#include <span>

#include "core/workers/roster.h"

// How many more workers the waiting tasks would fill, and of which fleets.
namespace muster::core {

// The workers of one template that a fleet has, or could start.
struct Supply {
  const WorkerKind* kind = nullptr;
  std::int64_t most = 0;   // However few are busy.
  std::int64_t spare = 0;  // Of those, the ones that are not: idle, starting or not yet ordered.
  bool is_fixed = false;   // They are there whether or not they are wanted.
  bool is_failing = false;
  bool has_one_node = false;
};

struct Uptake {
  std::int64_t workers = 0;
  std::int64_t tasks = 0;      // That they would hold.
  bool is_waited_for = false;  // Some task suits it, whether or not quota and room allow that task.
};

// One for each supply. It charges the tree for imaginary grants, and leaves it as it was.
std::vector<Uptake> PackUnmetDemand(std::span<const Supply> supplies, const Shapes& shapes,
                                    Tree& tree, const JobBook& jobs, const Roster& roster);

// The supplies that could help to hold a task or a gang, best first. There are none if they and the
// workers of no fleet could not hold all of it.
std::vector<std::size_t> SuppliesFor(ShapeId shape, std::span<const Supply> supplies,
                                     const Shapes& shapes, const WorkerIndex& index);

}  // namespace muster::core
