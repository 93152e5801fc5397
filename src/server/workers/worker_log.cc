#include "server/workers/worker_log.h"

#include "base/log.h"
#include "client/text.h"
#include "store/catalog.h"

namespace muster::server {

WorkerLog::Known WorkerLog::StandingOf(const core::WorkerRecord& worker) {
  return {.incarnation = worker.profile->incarnation,
          .is_lost = worker.status.lost_at.has_value(),
          .fault = worker.status.fault};
}

WorkerLog::WorkerLog(const std::string& partition, const std::vector<core::WorkerRecord>& stored)
    : where_(partition == store::kDefaultPartition ? "" : " of partition " + partition) {
  for (const core::WorkerRecord& worker : stored) known_[worker.profile->name] = StandingOf(worker);
}

void WorkerLog::Note(const core::Changes& changes) {
  for (const std::string& name : changes.forgotten_workers) {
    const auto gone = known_.extract(name);
    if (gone && !gone.mapped().is_lost) Warn("worker {}{} has left", name, where_);
  }
  for (const core::WorkerRecord& worker : changes.workers) {
    const core::WorkerProfile& profile = *worker.profile;
    const Known now = StandingOf(worker);
    const Known before = std::exchange(known_[profile.name], now);
    if (now.fault != before.fault && !now.fault.empty())
      Warn("worker {}{} is set aside: {}", profile.name, where_, Printable(now.fault));
    if (now.incarnation == before.incarnation && now.is_lost == before.is_lost) continue;
    if (now.is_lost) {
      Warn("worker {}{} is lost: its lease ran out", profile.name, where_);
    } else {
      Warn("worker {}{} has joined, with {}", profile.name, where_, Describe(profile.capacity));
    }
  }
}

}  // namespace muster::server
