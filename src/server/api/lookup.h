#pragma once

#include <cstdint>
#include <string>

#include "server/access/caller.h"
#include "store/store.h"

namespace muster::server {

// Nothing if it is a name.
Result<std::optional<JobId>> ReadJobId(const std::string& job);
// As the journal knows it.
inline std::string NameOf(JobId job) { return std::to_string(Number(job)); }
// By id, or the caller's newest job of that name.
Result<store::JobRow> FindJob(store::Store& store, const Caller& caller, const std::string& job);
Result<store::JobRow> FindJob(store::Store& store, JobId id);
// For a call that only the job's owner and its queue's admins may make.
Result<store::JobRow> FindControlledJob(store::Store& store, const Caller& caller,
                                        const std::string& job);
// From the number that users see.
Result<TaskIndex> FindTask(const store::JobRow& job, std::uint64_t number);

}  // namespace muster::server
