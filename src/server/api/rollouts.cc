#include "base/limits.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"

namespace muster::server {
namespace {

using Kind = core::RolloutEvent::Kind;
using v1::ChangeRolloutRequest;

static_assert(Number(Kind::kCurrent) == ChangeRolloutRequest::CHANGE_CURRENT &&
              Number(Kind::kForget) == ChangeRolloutRequest::CHANGE_FORGET);
static_assert(Number(Kind::kCurrent) == v1::RolloutEvent::KIND_CURRENT &&
              Number(Kind::kEvict) == v1::RolloutEvent::KIND_EVICT);
static_assert(Number(core::VersionStatus::kInactive) == v1::VERSION_STATUS_INACTIVE &&
              Number(core::VersionStatus::kDrained) == v1::VERSION_STATUS_DRAINED);

Result<core::Percent> ReadPercent(std::string_view what, float value) {
  if (value == 0) return core::kNoKeys;  // Also for -0, which would be shown with its sign.
  if (value > 0 && value <= core::kAllKeys.value) return core::Percent{value};
  return Fail(Code::kInvalid, "{} is {}%; it must be from 0 to 100", what, value);
}

Result<std::vector<core::Percent>> ReadSteps(const google::protobuf::RepeatedField<float>& wire) {
  if (wire.empty() || std::cmp_greater(wire.size(), kMaxRolloutSteps)) {
    return Fail(Code::kInvalid,
                "the rollout has {} steps; give from 1 to {}, such as --steps 5,25,100",
                wire.size(), kMaxRolloutSteps);
  }
  std::vector<core::Percent> steps;
  for (const float value : wire) {
    MUSTER_ASSIGN(const core::Percent step, ReadPercent("a step", value));
    if (step <= (steps.empty() ? core::kNoKeys : steps.back())) {
      return Fail(Code::kInvalid,
                  "step {} is {}%; each must be above 0 and above the one before, such as "
                  "--steps 5,25,100",
                  steps.size() + 1, step.value);
    }
    steps.push_back(step);
  }
  return steps;
}

Result<core::RolloutPlan> ReadPlan(const v1::RolloutPlan& wire) {
  core::RolloutPlan plan;
  MUSTER_ASSIGN(plan.steps, ReadSteps(wire.steps()));
  MUSTER_ASSIGN(plan.every, ReadDuration("--every", wire.every_ms()));
  if (plan.every == Duration(0)) {
    return Fail(Code::kInvalid, "each step needs some time; give it, such as --every 10m");
  }
  if (wire.has_max_failure_rise_millionths()) {
    plan.max_rise_millionths = wire.max_failure_rise_millionths();
  }
  if (plan.max_rise_millionths < 0 || plan.max_rise_millionths > core::kMillion) {
    return Fail(Code::kInvalid, "--max-failure-rise is {}%; it must be from 0 to 100",
                100 * static_cast<double>(plan.max_rise_millionths) / core::kMillion);
  }
  if (wire.has_min_sample()) plan.min_sample = wire.min_sample();
  if (plan.min_sample < 1 || plan.min_sample > kMaxQuantity) {
    return Fail(Code::kInvalid, "--min-sample is {}; it must be from 1 to {}", plan.min_sample,
                kMaxQuantity);
  }
  return plan;
}

// A field that would be ignored shows that the caller meant another change.
Result<> CheckFields(Kind kind, const ChangeRolloutRequest& request) {
  if (kind == Kind::kForget && request.version().empty()) {
    return Fail(Code::kInvalid, "unversioned cannot be forgotten; name a version");
  }
  if ((kind == Kind::kPause || kind == Kind::kResume || kind == Kind::kUndo) &&
      !request.version().empty()) {
    return Fail(Code::kInvalid, "pause, resume and undo take no version; leave it out");
  }
  if (kind != Kind::kRamp && request.percent() != 0) {
    return Fail(Code::kInvalid, "only a ramp takes a percentage; leave it out");
  }
  if (kind != Kind::kStart && request.has_plan()) {
    return Fail(Code::kInvalid, "only a start takes a plan; leave it out");
  }
  return {};
}

Result<core::RolloutChange> ReadChange(const Caller& caller, const ChangeRolloutRequest& request) {
  if (request.change() == ChangeRolloutRequest::CHANGE_UNSPECIFIED ||
      !ChangeRolloutRequest::Change_IsValid(request.change())) {
    return Fail(Code::kInvalid,
                "say which change to make: current, ramp, start, pause, resume, undo or forget");
  }
  core::RolloutChange change{.kind = static_cast<Kind>(request.change()),
                             .force = request.force(),
                             .user = caller.who.user};
  MUSTER_TRY(CheckFields(change.kind, request));
  MUSTER_ASSIGN(change.target, ReadTarget(request.deployment(), request.version()));
  MUSTER_ASSIGN(change.percent, ReadPercent("the ramp", request.percent()));
  if (change.kind == Kind::kStart) {
    MUSTER_ASSIGN(change.plan, ReadPlan(request.plan()));
  }
  if (request.has_revision()) change.revision = request.revision();
  return change;
}

void Fill(v1::Rollout& wire, const core::RolloutRecord& rollout) {
  v1::RolloutPlan& plan = *wire.mutable_plan();
  for (const core::Percent step : rollout.plan.steps) plan.add_steps(step.value);
  plan.set_every_ms(ToMillis(rollout.plan.every));
  plan.set_max_failure_rise_millionths(rollout.plan.max_rise_millionths);
  plan.set_min_sample(rollout.plan.min_sample);
  wire.set_step(rollout.step);
  wire.set_step_began_unix_ms(ToUnixMillis(rollout.step_began_at));
  wire.set_paused(rollout.paused);
}

void Fill(v1::Sample& wire, const core::Sample& sample) {
  wire.set_attempts(sample.attempts);
  wire.set_failures(sample.failures);
}

void Fill(v1::Version& wire, const core::VersionView& version) {
  const core::VersionRecord& record = version.record;
  wire.set_name(record.target.version);
  wire.set_status(static_cast<v1::VersionStatus>(version.status));
  wire.set_appeared_unix_ms(ToUnixMillis(record.appeared_at));
  wire.set_workers(version.workers);
  wire.set_running(version.running);
  wire.set_backlog(version.backlog);
  wire.set_pinned_jobs(version.pinned_jobs);
  Fill(*wire.mutable_lifetime(), record.lifetime);
  wire.set_run_us(record.ran.count());
  Fill(*wire.mutable_trial(), record.trial);
}

void Fill(v1::RolloutEvent& wire, const core::RolloutEvent& event) {
  wire.set_kind(static_cast<v1::RolloutEvent::Kind>(event.kind));
  wire.set_revision(event.revision);
  ToWire(event.ramp, *wire.mutable_ramp());
  wire.set_at_unix_ms(ToUnixMillis(event.at));
  wire.set_user(event.user);
  wire.set_sentence(event.sentence);
}

// Less its versions and its history: those of all deployments would not fit in one message.
void Summarize(const core::DeploymentView& deployment, v1::Deployment& wire) {
  const core::DeploymentRecord& record = deployment.record;
  wire.set_name(record.name);
  wire.set_revision(record.revision);
  ToWire(record.ramp, *wire.mutable_ramp());
  if (record.previous) wire.set_previous(*record.previous);
  if (record.rollout) {
    Fill(*wire.mutable_rollout(), *record.rollout);
    wire.mutable_rollout()->set_waiting_for(deployment.waiting_for);
  }
  Fill(*wire.mutable_unversioned(), deployment.unversioned);
}

void Describe(const core::DeploymentView& deployment, v1::Deployment& wire) {
  Summarize(deployment, wire);
  for (const core::VersionView& version : deployment.versions) Fill(*wire.add_versions(), version);
  for (const core::RolloutEvent& event : deployment.record.history)
    Fill(*wire.add_history(), event);
}

}  // namespace

Result<v1::ChangeRolloutResponse> Handle(const Call& call,
                                         const v1::ChangeRolloutRequest& request) {
  MUSTER_ASSIGN(const core::RolloutChange change, ReadChange(call.caller, request));
  MUSTER_ASSIGN(const core::RolloutResult result,
                call.backend.engine.Call([&](engine::Partition& partition) {
                  return partition.core().ChangeRollout(change);
                }));
  v1::ChangeRolloutResponse response;
  Describe(result.deployment, *response.mutable_deployment());
  response.set_changed(result.changed);
  if (!result.warning.empty()) response.add_warnings(result.warning);
  return response;
}

Result<v1::ListDeploymentsResponse> Handle(const Call& call,
                                           const v1::ListDeploymentsRequest& request) {
  const std::string& name = request.name();
  MUSTER_TRY(CheckDeployment(name));
  MUSTER_ASSIGN(const auto deployments, call.backend.engine.Call([&](engine::Partition& partition) {
    return Result<std::vector<core::DeploymentView>>(partition.core().Deployments(name));
  }));
  v1::ListDeploymentsResponse response;
  if (name.empty()) {
    for (const core::DeploymentView& each : deployments)
      Summarize(each, *response.add_deployments());
    return response;
  }
  if (deployments.empty()) {
    return Fail(Code::kNotFound,
                "there is no deployment {0}; `muster rollout status` lists them, and one appears "
                "with its first `muster worker --deployment {0}:VERSION`",
                name);
  }
  Describe(deployments.front(), *response.add_deployments());
  return response;
}

}  // namespace muster::server
