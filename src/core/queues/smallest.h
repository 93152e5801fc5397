#pragma once

#include <span>

#include "core/commands.h"
#include "core/queues/leaf.h"

// The order `smallest`. A job that states its time counts as arriving later, the more of the pool
// it would use. That is fixed at submission, so waiting jobs are never sorted again, and none is
// overtaken by a job that arrives more than a day after it.
//
// A job that does not state its time goes last in its leaf's round. While it waits, the next job
// that does begins a new round, so that it keeps its place in both directions.
namespace muster::core {

// Above 0 only if every group has a time limit.
Duration HandicapOf(std::span<const NewGroup> groups, const Resources& pool);

// For a job that is being submitted, and has its id and handicap.
JobId RoundOf(const JobRecord& job, const Leaf& leaf);
void JoinRound(const JobRecord& job, Leaf& leaf);

Precedence SmallestFirst(const JobRecord& job, bool priority_first);

}  // namespace muster::core
