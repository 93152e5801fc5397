#include "core/rollouts/edits.h"

#include "base/units.h"

namespace muster::core {
namespace {

using Kind = RolloutEvent::Kind;
using Edited = Result<std::optional<Edit>>;

void SetRamping(DeploymentRecord& record, std::optional<std::string> version, Percent percent) {
  record.ramp.ramping = std::move(version);
  record.ramp.percent = percent;
  record.previous.reset();
  record.rollout.reset();
}

void MakeCurrent(DeploymentRecord& record, const std::string& version) {
  if (record.ramp.ramping == version) SetRamping(record, std::nullopt, kNoKeys);
  record.previous = std::exchange(record.ramp.current, version);
  record.rollout.reset();
}

void BeginStep(DeploymentRecord& record, std::uint32_t step, Moment now) {
  RolloutRecord& rollout = record.rollout.value();
  rollout.step = step;
  rollout.step_began_at = now.time;
  rollout.first_attempt = now.next_attempt;
  record.ramp.percent = rollout.plan.steps.at(step);
}

std::string Canary(const DeploymentRecord& record) { return NameOf(record.ramp.ramping.value()); }

std::string TakingOver(const DeploymentRecord& record) {
  return record.rollout ? ", which ends the rollout of " + Canary(record) : "";
}

Edited SetCurrent(DeploymentRecord record, const std::string& version) {
  if (record.ramp.current == version) return std::nullopt;
  std::string sentence = fmt::format("made {} current in place of {}{}", NameOf(version),
                                     NameOf(record.ramp.current), TakingOver(record));
  MakeCurrent(record, version);
  return Edit{std::move(record), std::move(sentence)};
}

Edited EndRamp(DeploymentRecord record) {
  if (!record.ramp.ramping) return std::nullopt;
  std::string sentence =
      fmt::format("ended the {} of {}, so {} gets everything", record.rollout ? "rollout" : "ramp",
                  Canary(record), NameOf(record.ramp.current));
  SetRamping(record, std::nullopt, kNoKeys);
  return Edit{std::move(record), std::move(sentence)};
}

Edited SetRamp(DeploymentRecord record, const std::string& version, Percent percent) {
  if (version.empty() && percent == kNoKeys) return EndRamp(std::move(record));
  if (record.ramp.current == version) {
    return Fail(
        Code::kConflict,
        "{} is current in {}, so it cannot ramp; to end a ramp, run `muster rollout ramp {} "
        "--unversioned 0`",
        NameOf(version), record.name, record.name);
  }
  if (record.ramp.ramping == version && record.ramp.percent == percent && !record.rollout)
    return std::nullopt;
  std::string sentence =
      fmt::format("ramped {} to {}%{}", NameOf(version), percent.value, TakingOver(record));
  SetRamping(record, version, percent);
  return Edit{std::move(record), std::move(sentence)};
}

Edited Start(DeploymentRecord record, const std::string& version, const RolloutPlan& plan,
             Moment now) {
  if (record.ramp.current == version) return std::nullopt;
  if (record.rollout) {
    if (record.ramp.ramping == version && record.rollout->plan == plan) return std::nullopt;
    return Fail(
        Code::kConflict,
        "a rollout of {} is under way; wait for it, or end it with `muster rollout undo {}`",
        Canary(record), record.name);
  }
  SetRamping(record, version, kNoKeys);
  record.rollout = {.plan = plan};
  BeginStep(record, 0, now);
  std::string sentence =
      fmt::format("began a rollout of {} at {}%, with at least {} at each step", NameOf(version),
                  record.ramp.percent.value, FormatDuration(plan.every));
  return Edit{std::move(record), std::move(sentence)};
}

Edited SetPaused(DeploymentRecord record, bool paused) {
  if (!record.rollout) {
    return Fail(Code::kConflict, "{} has no rollout under way; see `muster rollout status {}`",
                record.name, record.name);
  }
  if (std::exchange(record.rollout->paused, paused) == paused) return std::nullopt;
  std::string sentence = fmt::format("{} the rollout of {} at {}%", paused ? "paused" : "resumed",
                                     Canary(record), record.ramp.percent.value);
  return Edit{std::move(record), std::move(sentence)};
}

// It leaves nothing to undo, so that a repeat does not go back a second time.
Edited Undo(DeploymentRecord record) {
  if (!record.previous) return EndRamp(std::move(record));
  std::string sentence = fmt::format("went back from {} to {}, which gets everything",
                                     NameOf(record.ramp.current), NameOf(*record.previous));
  record.ramp.current = *record.previous;
  SetRamping(record, std::nullopt, kNoKeys);
  return Edit{std::move(record), std::move(sentence)};
}

}  // namespace

std::string NameOf(const std::string& version) { return version.empty() ? "unversioned" : version; }

Edited Apply(DeploymentRecord record, const RolloutChange& change, Moment now) {
  const std::string& version = change.target.version;
  switch (change.kind) {
    case Kind::kCurrent: return SetCurrent(std::move(record), version);
    case Kind::kRamp: return SetRamp(std::move(record), version, change.percent);
    case Kind::kStart: return Start(std::move(record), version, change.plan, now);
    case Kind::kPause: return SetPaused(std::move(record), true);
    case Kind::kResume: return SetPaused(std::move(record), false);
    case Kind::kUndo: return Undo(std::move(record));
    default: return Fail(Code::kInvalid, "that is not a change that an operator can make");
  }
}

Edit Advance(DeploymentRecord record, const std::string& why, Moment now) {
  const RolloutRecord& rollout = record.rollout.value();
  const std::string canary = record.ramp.ramping.value();
  std::string sentence;
  if (rollout.step + 1 < rollout.plan.steps.size()) {
    BeginStep(record, rollout.step + 1, now);
    sentence = fmt::format("raised {} to {}%: {}", NameOf(canary), record.ramp.percent.value, why);
  } else {
    MakeCurrent(record, canary);
    sentence = fmt::format("made {} current: {}", NameOf(canary), why);
  }
  return {std::move(record), std::move(sentence)};
}

Edit Withdraw(DeploymentRecord record, const std::string& why) {
  std::string sentence =
      fmt::format("withdrew {} at {}%: {}", Canary(record), record.ramp.percent.value, why);
  SetRamping(record, std::nullopt, kNoKeys);
  return {std::move(record), std::move(sentence)};
}

}  // namespace muster::core
