#pragma once

#include <string_view>

#include "store/sql/edits.h"

// The edit of one job, as rows of `jobs`, `task_groups`, `inputs` and `events`.
namespace muster::store::sql {

inline bool IsNew(const JobEdit& job) { return !job.info().empty(); }
// Whether all that there is to it fits its own row.
bool IsOneRow(const JobEdit& job);
// In an open transaction.
void WriteJob(Database& db, std::string_view partition, const JobEdit& job);

}  // namespace muster::store::sql
