#include "engine/chronicle.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/words.h"
#include "store/micros.h"

namespace muster::engine {
namespace {

using store::Subject;

constexpr Duration kQuietAfterProblem = std::chrono::seconds(10);

// In the order of their enums, which begin at 1.
constexpr std::array kQueueActions = {"added",    "changed",  "removed",
                                      "draining", "restored", "preserved"};
constexpr std::array kRolloutActions = {"made_current", "ramped",    "started",   "paused",
                                        "resumed",      "undone",    "forgotten", "advanced",
                                        "promoted",     "withdrawn", "evicted"};

std::string DecisionOf(const core::FleetRecord& fleet) {
  if (fleet.reason.empty()) return "";
  std::int64_t desired = 0;
  for (const auto& [id, each] : fleet.templates) desired += each.desired;
  return fmt::format("is to have {}: {}", Counted(desired, "worker"), fleet.reason);
}

}  // namespace

Chronicle::Worker Chronicle::StandingOf(const core::WorkerRecord& worker) {
  return {.incarnation = worker.profile->incarnation,
          .is_lost = worker.status.lost_at.has_value(),
          .fault = worker.status.fault};
}

Chronicle::Chronicle(const core::Snapshot& stored, std::int64_t last_id) : last_id_(last_id) {
  for (const core::WorkerRecord& worker : stored.workers)
    workers_[worker.profile->name] = StandingOf(worker);
  for (const core::DeploymentRecord& deployment : stored.deployments) {
    if (!deployment.history.empty()) deployments_[deployment.name] = deployment.history.back();
  }
  for (const core::FleetRecord& fleet : stored.fleets)
    fleets_[fleet.name] = {.decision = DecisionOf(fleet), .problem = fleet.problem};
}

void Chronicle::Tell(Subject subject, const std::string& name, std::string action,
                     std::string sentence, std::string user) {
  Add({.subject = subject,
       .name = name,
       .action = std::move(action),
       .user = std::move(user),
       .sentence = std::move(sentence)});
}

void Chronicle::AddPlan(const std::vector<core::PlanStep>& steps, const std::string& user) {
  for (const core::PlanStep& step : steps) {
    const char* action = kQueueActions.at(Number(step.action) - 1);
    std::string text = step.path.empty() ? "the partition's settings are changed"
                                         : fmt::format("queue {} is {}", step.path, action);
    if (!step.moved_to.empty()) text += " as " + step.moved_to;
    if (step.counts.jobs > 0) text += ", with " + Counted(step.counts.jobs, "job");
    if (!step.detail.empty()) text += ": " + step.detail;
    Tell(Subject::kQueue, step.path.empty() ? "root" : step.path, action, std::move(text), user);
  }
}

void Chronicle::NoteWorkers(const core::Changes& changes) {
  const auto tell = [&](const std::string& name, const char* action, const std::string& what) {
    Tell(Subject::kWorker, name, action, fmt::format("worker {} {}", name, what));
  };
  for (const std::string& name : changes.forgotten_workers) {
    const auto gone = workers_.extract(name);
    if (gone && !gone.mapped().is_lost) tell(name, "left", "has left");
  }
  for (const core::WorkerRecord& worker : changes.workers) {
    const core::WorkerProfile& profile = *worker.profile;
    const Worker now = StandingOf(worker);
    const Worker before = std::exchange(workers_[profile.name], now);
    if (now.fault != before.fault && !now.fault.empty())
      tell(profile.name, "set_aside", "is set aside: " + now.fault);
    if (now.incarnation == before.incarnation && now.is_lost == before.is_lost) continue;
    if (now.is_lost) {
      tell(profile.name, "lost", "is lost: its lease ran out");
    } else {
      tell(profile.name, "joined", "has joined, with " + Describe(profile.capacity));
    }
  }
}

void Chronicle::NoteDeployments(const core::Changes& changes) {
  for (const std::string& name : changes.forgotten_deployments) deployments_.erase(name);
  for (const core::DeploymentRecord& deployment : changes.deployments) {
    const std::vector<core::RolloutEvent>& history = deployment.history;
    core::RolloutEvent& last = deployments_[deployment.name];
    // A history drops its oldest lines, and an eviction raises no revision: neither gives a place.
    const auto first_new = std::find(history.rbegin(), history.rend(), last).base();
    for (const core::RolloutEvent& line : std::ranges::subrange(first_new, history.end())) {
      Tell(Subject::kDeployment, deployment.name, kRolloutActions.at(Number(line.kind) - 1),
           fmt::format("deployment {}: {}", deployment.name, line.sentence), line.user);
      last = line;
    }
  }
}

void Chronicle::NoteFleets(const core::Changes& changes, MonoTime now) {
  const auto tell = [&](const std::string& name, const char* action, const std::string& what) {
    Tell(Subject::kFleet, name, action, fmt::format("fleet {} {}", name, what));
  };
  for (const core::FleetRecord& record : changes.fleets) {
    Fleet& told = fleets_[record.name];
    const std::string decision = DecisionOf(record);
    if (std::exchange(told.decision, decision) != decision && !decision.empty())
      tell(record.name, "resized", decision);
    if (record.problem == told.problem || now < told.quiet_until) continue;
    told.problem = record.problem;
    if (record.problem.empty()) continue;
    told.quiet_until = now + kQuietAfterProblem;
    tell(record.name, "failed", "has a problem: " + record.problem);
  }
  for (const std::string& name : changes.forgotten_fleets) {
    fleets_.erase(name);
    tell(name, "gone", "is gone");
  }
}

std::vector<store::JournalEntry> Chronicle::Take(const core::Changes& changes, Now now) {
  NoteWorkers(changes);
  NoteDeployments(changes);
  NoteFleets(changes, now.mono);
  for (store::JournalEntry& entry : entries_) {
    if (entry.at == WallTime()) entry.at = now.wall;
    entry.id = last_id_ = std::max(last_id_ + 1, store::Micros(entry.at));
  }
  return std::exchange(entries_, {});
}

}  // namespace muster::engine
