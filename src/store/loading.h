#pragma once

#include "core/core.h"
#include "store/store.h"

// From rows to what a core needs. Rows that contradict each other are damage, and are reported as
// that here, before a core could take them for a bug of its own.
namespace muster::store {

// The job must not be changing: either no core has it in memory, or there is no core.
Result<core::StoredJob> LoadJob(Store& store, JobId id);
Result<core::Snapshot> LoadSnapshot(Store& store);

std::unexpected<Error> NoSuchJob(JobId id);
std::unexpected<Error> NoSuchJob(std::string_view name);

}  // namespace muster::store
