#pragma once

#include <vector>

#include "core/jobs/job_book.h"
#include "core/placement/worker_index.h"

namespace muster::core {

// It costs a step for each shape that waits, however many tasks and workers there are.
std::vector<Demand> DemandByClass(const JobBook& jobs, const WorkerIndex& index,
                                  const Shapes& shapes);

}  // namespace muster::core
