// How a rollout walks its steps, or withdraws its canary.
#include <algorithm>

#include "base/units.h"
#include "base/words.h"
#include "core/rollouts/director.h"

namespace muster::core {
namespace {

using Kind = RolloutEvent::Kind;

Target CanaryOf(const DeploymentRecord& record) {
  return {record.name, record.ramp.ramping.value()};
}
Target CurrentOf(const DeploymentRecord& record) { return {record.name, record.ramp.current}; }
// A rollout that begins at 100% may give the current version nothing, and its past is then all
// that there is to compare with.
Sample TrialOf(const Deployments& deployments, const DeploymentRecord& record,
               const Target& target) {
  const VersionRecord& version = deployments.versions().at(target);
  const bool needs_past = target.version == record.ramp.current &&
                          record.ramp.percent == kAllKeys &&
                          version.trial.attempts < record.rollout.value().plan.min_sample;
  return needs_past ? version.lifetime : version.trial;
}
WallTime EndOfStep(const RolloutRecord& rollout) {
  return rollout.step_began_at + rollout.plan.every;
}

}  // namespace

void Director::Review() {
  // A review may end its rollout.
  for (auto name = deployments_.rolling_out().begin(); name != deployments_.rolling_out().end();)
    Review(deployments_.records().at(*name++));
}

void Director::Review(const DeploymentRecord& record) {
  const auto absent = absent_since_.find(record.name);
  const Finding finding = FindingOf(record);
  if (finding == Finding::kClearlyWorse) {
    Commit(Withdraw(record, DescribeEvidence(record)), Kind::kWithdraw);
  } else if (absent != absent_since_.end() && deployments_.Workers(CanaryOf(record)) == 0 &&
             now_.mono >= absent->second + config_.canary_patience) {
    Commit(Withdraw(record, fmt::format("tasks have waited {} for it to have a worker",
                                        FormatDuration(config_.canary_patience))),
           Kind::kWithdraw);
  } else if (finding == Finding::kNoWorse && now_.wall >= EndOfStep(record.rollout.value()) &&
             WaitingFor(record).empty()) {
    Edit edit = Advance(record, DescribeEvidence(record), now());
    const Kind kind = edit.next.rollout ? Kind::kAdvance : Kind::kPromote;
    Commit(std::move(edit), kind);
  }
}

void Director::NoteAbsences() {
  for (const std::string& name : deployments_.rolling_out()) {
    const Target canary = CanaryOf(deployments_.records().at(name));
    const auto is_for_canary = [&](const auto& entry) {
      return shapes_[entry.first].target == canary;
    };
    if (deployments_.Workers(canary) == 0 && !fleets_.IsBringingUp(canary) &&
        std::ranges::any_of(tree_.root().shapes, is_for_canary)) {
      absent_since_.try_emplace(name, now_.mono);
    } else {
      absent_since_.erase(name);
    }
  }
}

std::optional<Duration> Director::TimeToNextReview() const {
  std::optional<Duration> wait;
  const auto consider = [&](Duration left) {
    wait = std::min(wait.value_or(Duration::max()), std::max(left, Duration(0)));
  };
  for (const std::string& name : deployments_.rolling_out()) {
    const DeploymentRecord& record = deployments_.records().at(name);
    const Duration left = EndOfStep(record.rollout.value()) - now_.wall;
    if (left > Duration(0) || WaitingFor(record).empty()) consider(left);
  }
  for (const auto& [name, since] : absent_since_)
    consider(since + config_.canary_patience - now_.mono);
  return wait;
}

Finding Director::FindingOf(const DeploymentRecord& record) const {
  return Weigh(TrialOf(deployments_, record, CanaryOf(record)),
               TrialOf(deployments_, record, CurrentOf(record)), record.rollout.value().plan);
}

std::string Director::DescribeEvidence(const DeploymentRecord& record) const {
  return fmt::format("{}, and on {} {}", Describe(TrialOf(deployments_, record, CanaryOf(record))),
                     NameOf(record.ramp.current),
                     Describe(TrialOf(deployments_, record, CurrentOf(record))));
}

std::string Director::WaitingFor(const DeploymentRecord& record) const {
  const RolloutRecord& rollout = record.rollout.value();
  if (rollout.paused) return fmt::format("`muster rollout resume {}`", record.name);
  const auto more_on = [&](const Target& target) {
    const std::int64_t seen = TrialOf(deployments_, record, target).attempts;
    return fmt::format("{} on {}", Counted(rollout.plan.min_sample - seen, "more attempt"),
                       NameOf(target.version));
  };
  std::string evidence;
  switch (FindingOf(record)) {
    case Finding::kTooFew: evidence = more_on(CanaryOf(record)); break;
    case Finding::kNoBaseline: evidence = more_on(CurrentOf(record)); break;
    case Finding::kLooksWorse:
    case Finding::kClearlyWorse:
      evidence = "more evidence, since the canary looks worse: " + DescribeEvidence(record);
      break;
    case Finding::kNoWorse: break;
  }
  if (const Duration left = EndOfStep(rollout) - now_.wall; left > Duration(0)) {
    return fmt::format("another {}{}{}",
                       FormatDuration(std::chrono::ceil<std::chrono::seconds>(left)),
                       evidence.empty() ? "" : " and ", evidence);
  }
  if (!evidence.empty()) return evidence;
  const std::string lack = FindLack(CanaryOf(record));
  return lack.empty() ? "" : fmt::format("a worker: {} {}", Describe(CanaryOf(record)), lack);
}

}  // namespace muster::core
