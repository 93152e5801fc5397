#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "server/monitor/recap.h"
#include "store/store.h"

namespace muster::server {

// Keeps the recaps of the jobs that were last asked about, so that a page that follows a job of a
// million tasks reads each of its events once. Any thread may call it.
class Recaps {
 public:
  // With at least the events that the view counts.
  Result<Recap> Of(store::Store& store, const core::JobView& view);
  // As Recap's, with no copy of it, since each page of a listing asks.
  Result<std::optional<TaskIndex>> NextFailed(store::Store& store, const core::JobView& view,
                                              TaskIndex from);

 private:
  struct Slot {
    explicit Slot(const core::JobRecord& record) : job(record.id), recap(record.submitted_at) {}

    const JobId job;
    std::mutex mutex;
    Recap recap;
  };
  std::shared_ptr<Slot> SlotOf(const core::JobRecord& job);

  std::mutex mutex_;
  std::list<std::shared_ptr<Slot>> slots_;  // The latest to be used first.
};

}  // namespace muster::server
