#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/placement/worker_index.h"

// Which fleets could hold a task, and which would best.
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

// How many such tasks an empty worker would hold, up to `enough`.
std::int64_t SeatsOn(const WorkerKind& kind, const Shape& task, std::int64_t enough);

// The supplies that could help to hold a task or a gang, best first. There are none if they and the
// workers of no fleet could not hold all of it.
std::vector<std::size_t> SuppliesFor(ShapeId shape, std::span<const Supply> supplies,
                                     const Shapes& shapes, const WorkerIndex& index);

}  // namespace muster::core
