#include "core/rollouts/deployments.h"

#include <algorithm>

#include "base/limits.h"
#include "base/words.h"

namespace muster::core {
namespace {

std::int64_t CountOf(const Tally<Target>& tally, const Target& target) {
  const auto entry = tally.find(target);
  return entry == tally.end() ? 0 : entry->second;
}

void Add(Sample& sample, bool failed) {
  ++sample.attempts;
  if (failed) ++sample.failures;
}

}  // namespace

std::string Describe(const Target& target) {
  return FlagFor(target) + (target.version.empty() ? " (unversioned)" : "");
}

std::string FlagFor(const Target& target) {
  return target.deployment + (target.version.empty() ? "" : ":" + target.version);
}

void Deployments::Restore(std::vector<DeploymentRecord> deployments,
                          std::vector<VersionRecord> versions) {
  for (DeploymentRecord& record : deployments) records_[record.name] = std::move(record);
  for (VersionRecord& version : versions) versions_[version.target] = std::move(version);
  // A repair may have lost a row of either kind.
  for (const auto& [target, version] : versions_) Ensure(target);
  for (const auto& [name, record] : records_) {
    Ensure({name, record.ramp.current});
    if (record.ramp.ramping) Ensure({name, *record.ramp.ramping});
    if (record.rollout) rolling_out_.insert(name);
  }
}

void Deployments::Flush(Changes& changes) {
  for (const std::string& name : std::exchange(dirty_records_, {})) {
    const auto record = records_.find(name);
    record == records_.end() ? changes.forgotten_deployments.push_back(name)
                             : changes.deployments.push_back(record->second);
  }
  for (const Target& target : std::exchange(dirty_versions_, {})) {
    const auto version = versions_.find(target);
    version == versions_.end() ? changes.forgotten_versions.push_back(target)
                               : changes.versions.push_back(version->second);
  }
}

VersionRecord& Deployments::Ensure(const Target& target) {
  if (!target.version.empty()) {
    Ensure({.deployment = target.deployment});
  } else if (records_.emplace(target.deployment, DeploymentRecord{.name = target.deployment})
                 .second) {
    dirty_records_.insert(target.deployment);
  }
  const auto [entry, is_new] = versions_.try_emplace(target);
  if (is_new) {
    entry->second = {.target = target,
                     .appeared_at = now_.wall,
                     .was_used = target.version.empty() || PinnedJobs(target) > 0};
    dirty_versions_.insert(target);
  }
  return entry->second;
}

void Deployments::MarkUsed(const Target& target) {
  const auto version = versions_.find(target);
  if (version != versions_.end() && !std::exchange(version->second.was_used, true))
    dirty_versions_.insert(target);
}

Result<> Deployments::Admit(const Target& target) {
  if (versions_.contains(target)) return {};
  if (!records_.contains(target.deployment)) {
    MUSTER_TRY(MakeRoomForDeployment());
  }
  MUSTER_TRY(MakeRoomForVersion(target));
  Ensure(target);
  return {};
}

Result<> Deployments::MakeRoomForDeployment() {
  if (records_.size() < kMaxDeployments) return {};
  // Its routing is all that a deployment with no workers has, so only one that has none may go.
  const VersionRecord* oldest = nullptr;
  for (const auto& [name, record] : records_) {
    const auto is_held = [&](const VersionRecord* version) {
      return !WhatHolds(version->target).empty();
    };
    if (record.ramp != Ramp() || std::ranges::any_of(VersionsOf(name), is_held)) continue;
    const VersionRecord& first = versions_.at({.deployment = name});
    if (oldest == nullptr || first.appeared_at < oldest->appeared_at) oldest = &first;
  }
  if (oldest == nullptr) {
    return Fail(Code::kConflict,
                "there are {} deployments in use already; give one up with `muster rollout current "
                "NAME --unversioned`, and stop its workers",
                kMaxDeployments);
  }
  const std::string name = oldest->target.deployment;
  for (const VersionRecord* version : VersionsOf(name)) Forget(version->target);
  Forget({.deployment = name});
  records_.erase(name);
  dirty_records_.insert(name);
  return {};
}

Result<> Deployments::MakeRoomForVersion(const Target& newcomer) {
  std::vector<const VersionRecord*> versions = VersionsOf(newcomer.deployment);
  if (versions.size() < config_.max_versions) return {};
  // One that was never used may be about to be.
  std::ranges::stable_partition(versions, &VersionRecord::was_used);
  std::vector<std::string> holds;
  for (const VersionRecord* version : versions) {
    const Target target = version->target;
    if (const std::string hold = WhatHolds(target); !hold.empty()) {
      holds.push_back(fmt::format("{} {}", target.version, hold));
      continue;
    }
    Forget(target);
    Log(records_.at(target.deployment), RolloutEvent::Kind::kEvict, "",
        fmt::format("forgot {} to make room for {}", target.version, newcomer.version));
    return {};
  }
  return Fail(Code::kConflict,
              "{} cannot appear, since its deployment has {} and none can go: {}. Stop the workers "
              "of an old one, or raise the server's --max-versions",
              Describe(newcomer), Counted(std::ssize(versions), "version"), FirstFew(holds, 20));
}

void Deployments::CountWorker(const WorkerProfile& worker, int sign) {
  if (sign > 0 && !worker.target.version.empty()) Ensure(worker.target);
  Count(workers_, worker.target, sign);
  if (worker.runs_commands) Count(served_, {worker.target, ""}, sign);
  for (const std::string& handler : worker.handlers) Count(served_, {worker.target, handler}, sign);
}

void Deployments::CountPinnedJob(const Target& target, int sign) {
  Count(pinned_jobs_, target, sign);
  MarkUsed(target);
}

void Deployments::Note(const Target& target, const Attempt& attempt) {
  const auto entry = versions_.find(target);
  if (entry == versions_.end()) return;
  VersionRecord& version = entry->second;
  dirty_versions_.insert(target);
  Add(version.lifetime, attempt.failed);
  // Far from overflow, whatever a worker reports.
  version.ran = std::min(version.ran + std::min(attempt.ran, kMaxDuration), Duration::max() / 2);

  const DeploymentRecord& record = records_.at(target.deployment);
  if (!record.rollout || attempt.id < record.rollout->first_attempt || !attempt.was_routed) return;
  // A task that has failed once is likelier to fail again, and only one side gets the retries. They
  // are still better than no evidence, which is all that the current version has at 100%.
  const bool is_current = target.version == record.ramp.current;
  const bool is_fair = attempt.earlier.starts == 0;
  const bool is_needed = is_current && attempt.earlier.failed_on_canary &&
                         version.trial.attempts < record.rollout->plan.min_sample;
  if ((is_current || target.version == record.ramp.ramping) && (is_fair || is_needed))
    Add(version.trial, attempt.failed);
}

void Deployments::Replace(DeploymentRecord next, RolloutEvent::Kind kind, std::string user,
                          std::string sentence) {
  DeploymentRecord& record = records_.at(next.name);
  const bool is_new_step =
      kind == RolloutEvent::Kind::kStart || kind == RolloutEvent::Kind::kAdvance;
  // At 100% the current version gets no fresh work, so its last sample has to serve.
  const bool keeps_baseline = kind == RolloutEvent::Kind::kAdvance && next.ramp.percent == kAllKeys;
  record = std::move(next);
  ++record.revision;
  SetMembership(rolling_out_, record.name, record.rollout.has_value());
  for (const std::string& name : {record.ramp.current, record.ramp.ramping.value_or("")}) {
    const Target target{record.name, name};
    MarkUsed(target);
    if (!is_new_step || (keeps_baseline && name == record.ramp.current)) continue;
    versions_.at(target).trial = {};
    dirty_versions_.insert(target);
  }
  Log(record, kind, std::move(user), std::move(sentence));
}

void Deployments::Forget(const Target& target) {
  dirty_versions_.insert(target);
  versions_.erase(versions_.find(target));
}

void Deployments::Log(DeploymentRecord& record, RolloutEvent::Kind kind, std::string user,
                      std::string sentence) {
  if (record.history.size() >= kRolloutHistory) record.history.erase(record.history.begin());
  record.history.push_back({.kind = kind,
                            .revision = record.revision,
                            .ramp = record.ramp,
                            .at = now_.wall,
                            .user = std::move(user),
                            .sentence = std::move(sentence)});
  dirty_records_.insert(record.name);
}

DeploymentRecord Deployments::RecordOf(const std::string& name) const {
  const auto record = records_.find(name);
  return record == records_.end() ? DeploymentRecord{.name = name} : record->second;
}

VersionRecord Deployments::RecordOf(const Target& target) const {
  const auto version = versions_.find(target);
  return version == versions_.end() ? VersionRecord{.target = target} : version->second;
}

std::vector<const VersionRecord*> Deployments::VersionsOf(const std::string& name) const {
  std::vector<const VersionRecord*> versions;
  for (auto entry = versions_.upper_bound({.deployment = name});
       entry != versions_.end() && entry->first.deployment == name; ++entry) {
    versions.push_back(&entry->second);
  }
  std::ranges::stable_sort(versions, {}, &VersionRecord::appeared_at);
  return versions;
}

Split Deployments::SplitOf(const std::string& name) const {
  const auto record = records_.find(name);
  if (record == records_.end()) return {};
  return Split::Of(record->second.ramp, record->second.rollout.has_value());
}

bool Deployments::IsCanary(const Target& target) const {
  return rolling_out_.contains(target.deployment) &&
         records_.at(target.deployment).ramp.ramping == target.version;
}

bool Deployments::CouldReturnTo(const Target& target) const {
  const auto entry = records_.find(target.deployment);
  if (entry == records_.end()) return false;
  const DeploymentRecord& record = entry->second;
  return record.ramp.current == target.version || record.ramp.ramping == target.version ||
         record.previous == target.version;
}

std::int64_t Deployments::Workers(const Target& target) const { return CountOf(workers_, target); }

std::int64_t Deployments::PinnedJobs(const Target& target) const {
  return CountOf(pinned_jobs_, target);
}

std::string Deployments::WhatHolds(const Target& target) const {
  const Ramp& ramp = records_.at(target.deployment).ramp;
  if (ramp.current == target.version) return "is current";
  if (ramp.ramping == target.version) return "is ramping";
  if (Workers(target) > 0) return "has " + Counted(Workers(target), "worker");
  if (PinnedJobs(target) > 0) return "has " + Counted(PinnedJobs(target), "pinned job");
  return "";
}

}  // namespace muster::core
