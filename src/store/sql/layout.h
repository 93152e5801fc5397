#pragma once

#include <cstdint>

#include "store/rows.h"

// What the columns of both schemas mean, where their names do not say.
namespace muster::store::sql {

// A row of events concerns one span of this many tasks, so that any task's history is quick to
// find. An event that is wider has a row in no span.
constexpr TaskIndex kTasksPerSpan = 256;
constexpr std::int64_t kNoSpan = -1;

constexpr std::int64_t OutputKey(AttemptId attempt, bool is_stderr) {
  return (2 * static_cast<std::int64_t>(attempt)) + (is_stderr ? 1 : 0);
}

constexpr OutputId OutputAt(JobId job, std::int64_t key) {
  return {.job = job, .attempt = static_cast<AttemptId>(key / 2), .is_stderr = key % 2 == 1};
}

}  // namespace muster::store::sql
