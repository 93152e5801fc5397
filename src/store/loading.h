#pragma once

#include <future>
#include <map>
#include <vector>

#include "core/core.h"
#include "store/store.h"

// From rows to what a core needs. Rows that contradict each other are damage, and are reported as
// that here, before a core could take them for a bug of its own.
namespace muster::store {

// The job must not be changing: either no core has it in memory, or there is no core.
Result<core::StoredJob> LoadJob(Store& store, JobId id);
Result<core::Snapshot> LoadSnapshot(Store& store);

// The same in steps.
Result<core::Snapshot> LoadAllButJobs(Store& store);
class LiveJobReader {
 public:
  LiveJobReader(Store& store, const std::vector<core::WorkerRecord>& workers);

  // In order of id, and empty at the end. It reads on while the caller deals with these.
  Result<std::vector<core::StoredJob>> Next();

 private:
  using Page = Result<std::vector<core::StoredJob>>;
  Page ReadPage(JobId after);
  Result<> CheckAttempts(const core::StoredJob& job);

  Store& store_;
  std::multimap<JobId, TaskIndex> placed_;  // In the jobs that are yet to come.
  std::future<Page> next_;
};

std::unexpected<Error> NoSuchJob(JobId id);
std::unexpected<Error> NoSuchJob(std::string_view name);

}  // namespace muster::store
