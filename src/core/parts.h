#pragma once

#include "core/core.h"
#include "core/jobs/job_book.h"
#include "core/workers/roster.h"

namespace muster::core {

// Apart from core.h, so that those who drive a core do not compile its insides.
struct Core::Parts {
  Config config;
  Now now;
  Counters counters;
  Shapes shapes;
  JobBook jobs{config, now, shapes};
  Roster roster{config, now, shapes, jobs};
  bool work_left = true;  // The last step ran out of budget.
};

}  // namespace muster::core
