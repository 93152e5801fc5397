#pragma once

#include <cstdint>
#include <optional>

#include "core/placement/worker_index.h"

// When and where a task or a gang could start, if nothing else did before it.
namespace muster::core {

struct Forecast {
  Seats seats;
  WallTime at;
  bool is_sure = true;  // It rests on time limits alone.
};

struct Outlook {
  WallTime now;
  // A task with no time limit is taken to run as long again as it has, and at least this long.
  // Without it, such a task never ends.
  std::optional<Duration> patience;
};

// Adds the attempts that it looks at to `visits`.
std::optional<Forecast> Foresee(const WorkerIndex& index, const Shapes& shapes, ShapeId shape,
                                const Outlook& outlook, std::int64_t& visits);

}  // namespace muster::core
