#pragma once

#include <cstdint>
#include <string>

#include "store/store.h"

namespace muster::server {

// Whoever a token stands for.
struct Caller {
  std::string user;
};

// Nothing if it is a name.
Result<std::optional<JobId>> ReadJobId(const std::string& job);
// By id, or the caller's newest job of that name.
Result<store::JobRow> FindJob(store::Store& store, const Caller& caller, const std::string& job);
Result<store::JobRow> FindJob(store::Store& store, JobId id);
// From the number that users see.
Result<TaskIndex> FindTask(const store::JobRow& job, std::uint64_t number);

}  // namespace muster::server
