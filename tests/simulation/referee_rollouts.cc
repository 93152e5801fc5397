// The referee's checks of which version a task goes to, by its own arithmetic.
#include <farmhash.h>

#include <algorithm>

#include "simulation/referee.h"

namespace muster::simulation {

using enum Invariant;

void Referee::NoteRollouts(const core::Changes& changes) {
  const core::DeploymentRecord before = deployment_;
  for (const core::DeploymentRecord& record : changes.deployments) deployment_ = record;
  for (const core::RolloutEvent& event : deployment_.history) {
    if (event.revision > before.revision) Mark(fmt::format("rollout {}", Number(event.kind)));
  }
  for (const core::JobChange& change : changes.jobs) {
    for (const core::TaskEvent& event : change.events) {
      // Where the routing changed in the same batch, the order of the two is not known.
      if (before.revision == deployment_.revision && event.outcome.reason == core::Reason::kExit &&
          event.state != core::TaskState::kCancelled) {
        Require(event.on_canary == (before.rollout && before.ramp.ramping == event.version),
                kKeysFollowTheRamp, "a failure on the canary was not told from others");
      }
      if (event.on_canary && event.outcome.reason != core::Reason::kNone)
        jobs_.at(change.record.id).tasks[event.first].failed_on_canary = true;
    }
  }
}

void Referee::CheckVersion(const std::string& version, const core::AttemptRecord& attempt) {
  Job& job = jobs_.at(attempt.job);
  const core::Routing& asked = asked_.at(job.key);
  std::set<std::string> allowed;
  if (asked.pinned || job.kept_on) {
    allowed = {asked.pinned ? *asked.pinned : *job.kept_on};
  } else {
    for (const JobId dependency : after_.at(job.key)) {
      if (const auto& kept_on = jobs_.at(dependency).kept_on) allowed.insert(*kept_on);
    }
    if (!allowed.empty()) Mark("pin inherited");
  }
  if (allowed.empty()) {
    CheckKey(job, attempt.task, version);
  } else {
    Require(allowed.contains(version), kPinsHold, "a pinned task went to another version");
    if (version != deployment_.ramp.current) Mark("pin held");
  }
  if (asked.pin || (!asked.pinned && !allowed.empty())) job.kept_on = version;
}

void Referee::CheckKey(const Job& job, TaskIndex task, const std::string& version) {
  const core::Ramp& ramp = deployment_.ramp;
  const core::Routing& asked = asked_.at(job.key);
  const bool has_failed_there = job.record.gang
                                    ? std::ranges::any_of(job.tasks, &Task::failed_on_canary)
                                    : job.tasks[task].failed_on_canary;
  if (!ramp.ramping || (deployment_.rollout && has_failed_there)) {
    Require(version == ramp.current, kKeysFollowTheRamp, "a task missed the current version");
    if (ramp.ramping) Mark("retry spared");
    return;
  }
  const TaskIndex keyed = job.record.gang || asked.pin ? 0 : task;
  const std::string key = asked.key.empty() ? fmt::format("{}:{}", Number(job.record.id), keyed + 1)
                          : asked.key == "{line}" ? InputFor(job.key, keyed)
                          : asked.key == "{task}" ? std::to_string(keyed + 1)
                                                  : asked.key;
  const float percent = ramp.percent.value;
  const bool is_ramping = version == ramp.ramping;
  auto& [left_out, taken] = seen_between_.try_emplace(key, 0.0F, 100.0F).first->second;
  if (is_ramping && left_out > 0) Mark("key moved");
  (is_ramping ? taken : left_out) =
      is_ramping ? std::min(taken, percent) : std::max(left_out, percent);
  Require(left_out < taken, kKeysFollowTheRamp, "a higher ramp left out a key that a lower took");

  const double place = util::Fingerprint32(key.data(), key.size()) / 0x1p32 * 100;
  Require(version == (percent > 0 && place <= percent ? *ramp.ramping : ramp.current),
          kKeysFollowTheRamp, "a key went to the wrong side");
}

}  // namespace muster::simulation
