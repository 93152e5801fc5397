#pragma once

#include "core/jobs/job_book.h"

namespace muster::core {

// Of these ready tasks and gangs, how many the queues would let start if there were room for all.
// Those of other shapes use up no quota. The tree is left as it was.
Tally<ShapeId> WithinQuotas(const Tally<ShapeId>& backlog, const Shapes& shapes, Tree& tree,
                            const JobBook& jobs);

}  // namespace muster::core
