#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "simulation/stage.h"

namespace muster::simulation {

struct Run {
  std::uint64_t trace = 0;  // A hash of every grant and outcome.
  std::map<std::string, int> marks;
};

// A pool in virtual time, on a real SQLite store: first under faults, then left to heal.
// Throws a Violation.
Run Simulate(std::uint64_t seed, Bug bug = Bug::kNone);

}  // namespace muster::simulation
