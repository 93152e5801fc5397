#pragma once

#include <map>

#include "core/jobs/job_book.h"

namespace muster::core {

// Ready tasks or gangs of one shape.
struct Unplaced {
  std::int64_t count = 0;
  Resources charge;  // For each.
};

// How many of these the queues would let start if there were room for them. Others use up no quota.
// The tree is left as it was.
Tally<ShapeId> WithinQuotas(const std::map<ShapeId, Unplaced>& backlog, Tree& tree,
                            const JobBook& jobs);

}  // namespace muster::core
