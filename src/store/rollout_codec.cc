#include "muster/stored/records.pb.h"
#include "store/codec.h"
#include "store/micros.h"
#include "store/seal.h"

namespace muster::store {
namespace {

using stored::Deployment;
using stored::Version;

void Fill(Deployment::Ramp& out, const core::Ramp& ramp) {
  out.set_current(ramp.current);
  if (ramp.ramping) out.set_ramping(*ramp.ramping);
  out.set_percent(ramp.percent.value);
}

core::Ramp Read(const Deployment::Ramp& in) {
  core::Ramp ramp{.current = in.current(), .percent = {in.percent()}};
  if (in.has_ramping()) ramp.ramping = in.ramping();
  return ramp;
}

void Fill(Deployment::Rollout& out, const core::RolloutRecord& rollout) {
  for (const core::Percent step : rollout.plan.steps) out.add_steps(step.value);
  out.set_every(rollout.plan.every.count());
  out.set_max_rise_millionths(rollout.plan.max_rise_millionths);
  out.set_min_sample(rollout.plan.min_sample);
  out.set_step(rollout.step);
  out.set_step_began_at(Micros(rollout.step_began_at));
  out.set_first_attempt(Number(rollout.first_attempt));
  out.set_paused(rollout.paused);
}

core::RolloutRecord Read(const Deployment::Rollout& in) {
  core::RolloutRecord rollout{.plan = {.every = Duration(in.every()),
                                       .max_rise_millionths = in.max_rise_millionths(),
                                       .min_sample = in.min_sample()},
                              .step = in.step(),
                              .step_began_at = Instant(in.step_began_at()),
                              .first_attempt = AttemptId{in.first_attempt()},
                              .paused = in.paused()};
  for (const float step : in.steps()) rollout.plan.steps.push_back({step});
  return rollout;
}

void Fill(Deployment::Event& out, const core::RolloutEvent& event) {
  out.set_kind(Number(event.kind));
  out.set_revision(event.revision);
  Fill(*out.mutable_ramp(), event.ramp);
  out.set_at(Micros(event.at));
  out.set_user(event.user);
  out.set_sentence(event.sentence);
}

core::RolloutEvent Read(const Deployment::Event& in) {
  return {.kind = static_cast<core::RolloutEvent::Kind>(in.kind()),
          .revision = in.revision(),
          .ramp = Read(in.ramp()),
          .at = Instant(in.at()),
          .user = in.user(),
          .sentence = in.sentence()};
}

void Fill(Version::Sample& out, const core::Sample& sample) {
  out.set_attempts(sample.attempts);
  out.set_failures(sample.failures);
}

core::Sample Read(const Version::Sample& in) {
  return {.attempts = in.attempts(), .failures = in.failures()};
}

}  // namespace

std::string Encode(const core::DeploymentRecord& record) {
  Deployment out;
  out.set_name(record.name);
  out.set_revision(record.revision);
  Fill(*out.mutable_ramp(), record.ramp);
  if (record.previous) out.set_previous(*record.previous);
  if (record.rollout) Fill(*out.mutable_rollout(), *record.rollout);
  for (const core::RolloutEvent& event : record.history) Fill(*out.add_history(), event);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::DeploymentRecord& record) {
  Deployment in;
  if (!Unseal(bytes, in)) return false;
  record = {.name = in.name(), .revision = in.revision(), .ramp = Read(in.ramp())};
  if (in.has_previous()) record.previous = in.previous();
  if (in.has_rollout()) record.rollout = Read(in.rollout());
  for (const Deployment::Event& event : in.history()) record.history.push_back(Read(event));
  return true;
}

std::string Encode(const core::VersionRecord& record) {
  Version out;
  out.set_deployment(record.target.deployment);
  out.set_version(record.target.version);
  out.set_appeared_at(Micros(record.appeared_at));
  out.set_was_used(record.was_used);
  Fill(*out.mutable_lifetime(), record.lifetime);
  out.set_ran(record.ran.count());
  Fill(*out.mutable_trial(), record.trial);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::VersionRecord& record) {
  Version in;
  if (!Unseal(bytes, in)) return false;
  record = {.target = {.deployment = in.deployment(), .version = in.version()},
            .appeared_at = Instant(in.appeared_at()),
            .was_used = in.was_used(),
            .lifetime = Read(in.lifetime()),
            .ran = Duration(in.ran()),
            .trial = Read(in.trial())};
  return true;
}

}  // namespace muster::store
