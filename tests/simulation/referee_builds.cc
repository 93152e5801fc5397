// The referee's checks of stranded actions, workers' faults and the pull of inputs.
#include <algorithm>

#include "core/parts.h"
#include "simulation/referee.h"

namespace muster::simulation {

using enum Invariant;

void Referee::CheckStranded(const Job& job, const core::TaskEvent& event) {
  if (!job.record.build || !event.outcome.message.contains("no worker could run")) return;
  Mark("stranded");
  if (deployment_.ramp.ramping) return;
  const core::Policy& policy = job.PolicyOf(event.first);
  for (const std::string& name : taking_work_) {
    const core::WorkerProfile& worker = *workers_.at(name).profile;
    const auto has_label = [&](const auto& label) {
      return label.second.contains(worker.labels.at(label.first));
    };
    const bool could_run =
        worker.target.version == job.record.routing.pinned.value_or(deployment_.ramp.current) &&
        worker.capacity.Covers(policy.resources) && (worker.takes_users || !policy.untrusted) &&
        std::ranges::all_of(policy.constraints.where, has_label);
    Require(!could_run, kOnlyTheStrandedGiveUp,
            "an action gave up, though it could run on " + name);
  }
}

void Referee::CheckFaults(const core::Changes& changes) {
  const std::set<std::string> changed = std::exchange(changed_by_hand_, {});
  std::set<std::string> faulty;
  for (const core::JobChange& change : changes.jobs) {
    for (const core::TaskEvent& event : change.events) {
      if (event.outcome.reason == core::Reason::kWorkerLost && event.outcome.message == kFault)
        faulty.insert(event.worker);
    }
  }
  for (const auto& [profile, status, attempts] : changes.workers) {
    if (!faulty.contains(profile->name) || changed.contains(profile->name)) continue;
    const core::WorkerRecord& before = workers_.at(profile->name);
    if (before.status.disabled || before.profile->incarnation != profile->incarnation) continue;
    Mark("set aside");
    // Its time may be up already, if the clock has jumped.
    Require(status.disabled || status.faults > 0, kFaultyWorkersAreSetAside,
            "a worker goes on after a fault");
  }
}

// It judges only the plainest tie: two idle workers of one kind, with no room held or claimed.
void Referee::CheckLocality(const core::Core& core, const store::Writes& writes) {
  const bool holds_room = core.parts().reserver.reservation().has_value();
  const bool held_room = std::exchange(held_room_, holds_room) || holds_room;
  const core::Roster& roster = core.parts().roster;
  std::vector<const core::Worker*> idle;
  taking_work_.clear();
  for (const auto& [name, id] : roster.by_name()) {
    if (!roster[id].TakesWork() || roster[id].is_in_fleet) continue;
    taking_work_.insert(name);
    if (roster[id].attempts.empty() && roster[id].claimed == Resources())
      idle.push_back(&roster[id]);
  }
  for (const auto& [name, id] : roster.by_name()) {
    const core::Worker& worker = roster[id];
    for (const auto& [attempt_id, attempt] : worker.attempts) {
      const core::Job& job = *core.parts().jobs.Find(attempt.job);
      if (attempt_id < next_attempt_ || job.FootprintOf(attempt.task) == nullptr) continue;
      const auto fresh = writes.new_jobs.find(attempt.job);
      const core::BlobKey input = needs_.at(
          fresh != writes.new_jobs.end() ? fresh->second.info.key : jobs_.at(attempt.job).key);
      const bool had_it = !fetched_.emplace(input, Number(id)).second;
      if (held_room || worker.attempts.size() > 1 || job.leaf->queue->has_guarantee) continue;
      for (const core::Worker* twin : idle) {
        if (twin->kind != worker.kind) continue;
        if (had_it) Mark("inputs at hand");
        Require(had_it || !fetched_.contains({input, Number(twin->id)}), kInputsBreakTies,
                "a task passed over the worker that has its inputs");
      }
    }
  }
}

}  // namespace muster::simulation
