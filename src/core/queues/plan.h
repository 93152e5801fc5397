#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/queues/tree.h"

namespace muster::core {

struct TreePlan {
  TreeRecord next;  // With the queues that drain, and those that are preserved.
  std::map<std::string, std::string> moves;  // New paths, by leaf name.
  std::vector<PlanStep> steps;
};

// Finds every busy leaf a place in the new tree, so it cannot fail.
TreePlan Plan(const Tree& tree, const TreeChange& change);

}  // namespace muster::core
