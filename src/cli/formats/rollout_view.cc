#include "cli/formats/rollout_view.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/units.h"
#include "base/words.h"
#include "cli/formats/fields.h"
#include "client/text.h"

namespace muster::cli {
namespace {

constexpr int kEventsShown = 10;

std::string VersionLabel(const std::string& version) {
  return version.empty() ? "unversioned" : Printable(version);
}

std::string StatusOf(const v1::Version& version) {
  const std::string& status = v1::VersionStatus_Name(version.status());
  return absl::AsciiStrToLower(absl::StripPrefix(status, "VERSION_STATUS_"));
}

std::string KindOf(const v1::RolloutEvent& event) {
  const std::string& kind = v1::RolloutEvent::Kind_Name(event.kind());
  return absl::AsciiStrToLower(absl::StripPrefix(kind, "KIND_"));
}

std::optional<double> FailureRate(const v1::Sample& sample) {
  if (sample.attempts() == 0) return std::nullopt;
  return static_cast<double>(sample.failures()) / static_cast<double>(sample.attempts());
}

std::optional<Duration> MeanRun(const v1::Version& version) {
  if (version.lifetime().attempts() == 0) return std::nullopt;
  return Duration(version.run_us() / version.lifetime().attempts());
}

double MaxRisePercent(const v1::RolloutPlan& plan) {
  return static_cast<double>(plan.max_failure_rise_millionths()) / 10'000;
}

const v1::Sample& TrialOf(const v1::Deployment& deployment, const std::string& name) {
  const auto version = std::ranges::find(deployment.versions(), name, &v1::Version::name);
  return (version == deployment.versions().end() ? deployment.unversioned() : *version).trial();
}

Json& AddRamp(Json& object, const v1::Ramp& ramp) {
  return object.Add("current", ramp.current())
      .Add("ramping", ramp.has_ramping() ? Json(ramp.ramping()) : Json())
      .Add("percent", ramp.percent());
}

Json SampleJson(const v1::Sample& sample) {
  return Json::Object({{"attempts", sample.attempts()},
                       {"failures", sample.failures()},
                       {"failure_rate", FailureRate(sample)}});
}

Json VersionJson(const v1::Version& version) {
  const std::optional<std::chrono::duration<double>> mean = MeanRun(version);
  return Json::Object({{"name", version.name()},
                       {"status", StatusOf(version)},
                       {"workers", version.workers()},
                       {"running", version.running()},
                       {"backlog", version.backlog()},
                       {"pinned_jobs", version.pinned_jobs()},
                       {"attempts", version.lifetime().attempts()},
                       {"failures", version.lifetime().failures()},
                       {"failure_rate", FailureRate(version.lifetime())},
                       {"mean_seconds", mean ? Json(mean->count()) : Json()},
                       {"appeared", Timestamp(version.appeared_unix_ms())}});
}

Json RolloutJson(const v1::Deployment& deployment) {
  if (!deployment.has_rollout()) return {};
  const v1::Rollout& rollout = deployment.rollout();
  const v1::RolloutPlan& plan = rollout.plan();
  return Json::Object({{"steps", Json::Array(plan.steps(), std::identity())},
                       {"every_seconds", FromThousandths(plan.every_ms())},
                       {"max_failure_rise_percent", MaxRisePercent(plan)},
                       {"min_sample", plan.min_sample()},
                       {"step", rollout.step() + 1},
                       {"step_began", Timestamp(rollout.step_began_unix_ms())},
                       {"paused", rollout.paused()},
                       {"waiting_for", rollout.waiting_for()},
                       {"canary", SampleJson(TrialOf(deployment, deployment.ramp().ramping()))},
                       {"current", SampleJson(TrialOf(deployment, deployment.ramp().current()))}});
}

Json RolloutEventJson(const v1::RolloutEvent& event) {
  Json json = Json::Object({{"kind", KindOf(event)},
                            {"sentence", event.sentence()},
                            {"user", event.user()},
                            {"at", Timestamp(event.at_unix_ms())},
                            {"revision", event.revision()}});
  return AddRamp(json, event.ramp());
}

// "v1 is current, and v2 is ramping at 25%"
std::string RampText(const v1::Ramp& ramp) {
  std::string current = VersionLabel(ramp.current()) + " is current";
  if (!ramp.has_ramping()) return current;
  return fmt::format("{}, and {} is ramping at {}%", current, VersionLabel(ramp.ramping()),
                     ramp.percent());
}

// "step 2 of 3, waiting for another 4m"
std::string ProgressText(const v1::Rollout& rollout) {
  std::string step = fmt::format("step {} of {}", rollout.step() + 1, rollout.plan().steps_size());
  if (rollout.paused()) return step + ", paused";
  if (rollout.waiting_for().empty()) return step;
  return step + ", waiting for " + Printable(rollout.waiting_for());
}

// "3 of 640 (0.5%)"
std::string FailuresText(const v1::Sample& sample) {
  std::string counts = fmt::format("{} of {}", sample.failures(), sample.attempts());
  if (sample.failures() == 0) return counts;
  return fmt::format("{} ({:.3g}%)", counts, 100 * FailureRate(sample).value_or(0));
}

std::string RolloutText(const v1::Deployment& deployment) {
  const v1::RolloutPlan& plan = deployment.rollout().plan();
  const v1::Ramp& ramp = deployment.ramp();
  return fmt::format(
      R"(
Rollout:  {}
Plan:     {}%, each for {} and {} at least; failures may rise by {}%
Failed:   {} on {} in this step, against {} on {}
)",
      ProgressText(deployment.rollout()), fmt::join(plan.steps(), "%, "),
      FormatDuration(FromMillis(plan.every_ms())), Counted(plan.min_sample(), "attempt"),
      MaxRisePercent(plan), FailuresText(TrialOf(deployment, ramp.ramping())),
      VersionLabel(ramp.ramping()), FailuresText(TrialOf(deployment, ramp.current())),
      VersionLabel(ramp.current()));
}

Row VersionRow(const v1::Version& version) {
  const std::optional<Duration> mean = MeanRun(version);
  return {VersionLabel(version.name()),
          StatusOf(version),
          std::to_string(version.workers()),
          std::to_string(version.running()),
          std::to_string(version.backlog()),
          std::to_string(version.pinned_jobs()),
          mean ? FailuresText(version.lifetime()) : "",
          mean ? FormatDuration(*mean) : ""};
}

bool IsInUse(const v1::Version& version) {
  return version.workers() > 0 || (version.status() != v1::VERSION_STATUS_INACTIVE &&
                                   version.status() != v1::VERSION_STATUS_DRAINED);
}

std::string VersionsText(const v1::Deployment& deployment) {
  Table table(
      {"VERSION", "STATUS", "WORKERS", "RUNNING", "BACKLOG", "PINNED", "FAILED", "MEAN TIME"});
  if (IsInUse(deployment.unversioned())) table.Add(VersionRow(deployment.unversioned()));
  for (const v1::Version& version : deployment.versions()) table.Add(VersionRow(version));
  return table.Take();
}

std::string HistoryText(const v1::Deployment& deployment, WallTime now) {
  const int left_out = std::max(deployment.history_size() - kEventsShown, 0);
  Table table({"REVISION", "AGE", "BY", "CHANGE"}, Table::kWholeCells);
  for (const v1::RolloutEvent& event : deployment.history() | std::views::drop(left_out)) {
    table.Add({std::to_string(event.revision()), Between(event.at_unix_ms(), ToUnixMillis(now)),
               event.user().empty() ? "Muster" : event.user(), event.sentence()});
  }
  if (left_out == 0) return table.Take();
  return table.Take() + fmt::format("--json has {} too\n", Counted(left_out, "earlier change"));
}

}  // namespace

std::string TargetText(const std::string& deployment, const std::string& version) {
  return version.empty() ? deployment : deployment + ':' + version;
}

Json RampJson(const std::string& name, const v1::Ramp& ramp) {
  Json json = Json::Object({{"name", name}});
  return AddRamp(json, ramp);
}

Json DeploymentJson(const v1::Deployment& deployment) {
  return RampJson(deployment.name(), deployment.ramp())
      .Add("revision", deployment.revision())
      .Add("versions", Json::Array(deployment.versions(), VersionJson))
      .Add("unversioned", VersionJson(deployment.unversioned()))
      .Add("rollout", RolloutJson(deployment))
      .Add("history", Json::Array(deployment.history(), RolloutEventJson));
}

Row DeploymentHeadings() { return {"DEPLOYMENT", "REVISION", "CURRENT", "RAMPING", "ROLLOUT"}; }

Row DeploymentRow(const v1::Deployment& deployment) {
  const v1::Ramp& ramp = deployment.ramp();
  return {deployment.name(), std::to_string(deployment.revision()), VersionLabel(ramp.current()),
          ramp.has_ramping()
              ? fmt::format("{} at {}%", VersionLabel(ramp.ramping()), ramp.percent())
              : "",
          deployment.has_rollout() ? ProgressText(deployment.rollout()) : ""};
}

std::string DescribeDeployment(const v1::Deployment& deployment, WallTime now) {
  std::string text = fmt::format("Deployment {}, revision {}: {}\n", Printable(deployment.name()),
                                 deployment.revision(), RampText(deployment.ramp()));
  if (deployment.has_rollout()) text += RolloutText(deployment);
  text += '\n' + VersionsText(deployment);
  if (!deployment.history().empty()) text += '\n' + HistoryText(deployment, now);
  text.pop_back();
  return text;
}

std::string DescribeChange(const v1::ChangeRolloutResponse& change) {
  const v1::Deployment& deployment = change.deployment();
  return fmt::format("{}, revision {}: {}", Printable(deployment.name()), deployment.revision(),
                     change.changed() && !deployment.history().empty()
                         ? Printable(deployment.history().rbegin()->sentence())
                         : "nothing changed; " + RampText(deployment.ramp()));
}

}  // namespace muster::cli
