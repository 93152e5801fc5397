#pragma once

#include "core/core.h"
#include "core/explain/stranded.h"
#include "core/jobs/job_book.h"
#include "core/preemption/preemptor.h"
#include "core/reservation/reserver.h"
#include "core/rollouts/director.h"
#include "core/workers/roster.h"

namespace muster::core {

// Apart from core.h, so that those who drive a core do not compile its insides.
struct Core::Parts {
  Parts(const Config& settings, Now time, Counters stored_counters, TreeRecord stored_tree)
      : config(settings),
        now(time),
        counters(stored_counters),
        tree(config, now, shapes, owners, std::move(stored_tree)) {}

  Config config;
  Now now;
  Counters counters;
  Shapes shapes;
  Owners owners;
  Tree tree;
  core::Deployments deployments{config, now};
  JobBook jobs{config, now, shapes, owners, tree, deployments};
  Roster roster{config, now, shapes, tree, deployments, jobs};
  core::Fleets fleets{config, now, counters, shapes, tree, deployments, jobs, roster};
  Director director{config, now, counters, shapes, tree, deployments, jobs, roster, fleets};
  Preemptor preemptor{now, shapes, owners, tree, jobs, roster};
  Reserver reserver{config, now, shapes, tree, jobs, roster};
  Stranded stranded{*this};
  bool work_left = true;  // The last step ran out of budget.
};

}  // namespace muster::core
