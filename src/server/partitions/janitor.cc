#include "server/partitions/janitor.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "client/sleep.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kJobsPerSlice = 256;
constexpr Duration kShortestRest = 100ms;
constexpr Duration kLongestRest = 10s;

}  // namespace

Janitor::Janitor(Backend& backend, Duration keep)
    : backend_(backend), keep_(keep), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Janitor::Run(const std::stop_token& stop) {
  std::string last_fault;
  for (Duration rest{0}; SleepUnlessStopped(rest, stop);) {
    const MonoTime began = MonoNow();
    bool has_more = false;
    std::string fault;
    for (const Result<bool>& chore : {ExpireSome(), PurgeSome(), FoldSome(), TrimSome()}) {
      has_more |= chore.value_or(false);
      if (!chore && fault.empty()) fault = chore.error().message;
    }
    if (!fault.empty() && fault != last_fault) Warn("cannot delete old jobs: {}", fault);
    last_fault = fault;
    // With more to do it rests as long as it worked, which leaves commits half of the store's time.
    rest = has_more ? MonoNow() - began : std::clamp(keep_ / 4, kShortestRest, kLongestRest);
  }
}

Result<bool> Janitor::ExpireSome() {
  const WallTime cutoff = WallNow() - keep_;
  MUSTER_ASSIGN(const std::vector<JobId> jobs,
                backend_.store.FinishedBefore(cutoff, kJobsPerSlice));
  if (jobs.empty()) return false;
  return backend_.engine.Call([&](engine::Partition& partition) -> Result<bool> {
    for (const JobId job : jobs) {
      MUSTER_TRY(partition.ExpireIfFinishedBefore(job, cutoff));
    }
    return true;
  });
}

// Files go before the rows that name them, so that a crash in between leaks nothing.
Result<bool> Janitor::PurgeSome() {
  store::Store& store = backend_.store;
  MUSTER_ASSIGN(const std::vector<JobId> jobs, store.ExpiredJobs(kJobsPerSlice));
  if (jobs.empty()) return false;
  MUSTER_ASSIGN(const std::vector<store::BlobUse> uses, store.BlobsToPurge(jobs));
  for (const store::BlobUse& use : uses) {
    // A bucket may be slow, and a handover waits for this.
    if (thread_.get_stop_token().stop_requested()) return false;
    MUSTER_TRY(backend_.outputs.Remove(use));
  }
  backend_.outputs.RemoveSpools({jobs.begin(), jobs.end()});
  MUSTER_TRY(store.Purge(jobs));
  return true;
}

Result<bool> Janitor::FoldSome() {
  return backend_.store.FoldUsageBefore(WallNow() - store::kFineUsageAge);
}

Result<bool> Janitor::TrimSome() { return backend_.store.TrimJournal(WallNow() - keep_); }

}  // namespace muster::server
