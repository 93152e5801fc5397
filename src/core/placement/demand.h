#pragma once

#include <vector>

#include "core/jobs/job_book.h"
#include "core/placement/worker_index.h"

namespace muster::core {

// Its cost is bounded however many tasks and workers there are.
std::vector<Demand> DemandByClass(const JobBook& jobs, const WorkerIndex& index,
                                  const Shapes& shapes);

}  // namespace muster::core
