// The referee's checks that fleets grow, shrink and change without harm to work.
#include <algorithm>

#include "simulation/referee.h"

namespace muster::simulation {

using enum Invariant;

// Before the batch is durable, so `workers_` are as they were.
void Referee::CheckFleets(const core::Changes& changes, MonoTime now) {
  for (const core::JobChange& change : changes.jobs) {
    for (const core::TaskEvent& event : change.events) {
      const auto worker = workers_.find(event.worker);
      if (worker == workers_.end() || worker->second.profile->fleet.empty()) continue;
      Mark("ran in a fleet");
      Require(event.outcome.reason != core::Reason::kWorkerLost ||
                  event.outcome.message == kFault || dead_.contains(event.worker) ||
                  !HasLease(worker->second.profile->incarnation, now),
              kScalingKillsNothing, "a task was lost with a worker that was alive");
    }
  }
  for (const core::WorkerRecord& worker : changes.workers) {
    const auto before = workers_.find(worker.profile->name);
    if (before == workers_.end() || !before->second.status.retiring) continue;
    Mark(worker.status.retiring ? "retiring" : "revived");
    const auto is_new = [&](const core::AttemptRecord& held) {
      return !granted_.contains(held.id);
    };
    Require(!worker.status.retiring || std::ranges::none_of(worker.attempts, is_new),
            kScalingKillsNothing, "a worker that is retiring was given a task");
  }
  for (const core::MemberRecord& member : changes.members) {
    if (member.is_gathering) Mark("gathering");
  }
  for (const core::FleetRecord& fleet : changes.fleets) {
    if (fleet.failures > 0) Mark("backoff");
    if (fleet.templates.size() > 1) Mark("update");
  }
}

}  // namespace muster::simulation
