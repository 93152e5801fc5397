#include "core/rollouts/director.h"

#include <set>

#include "base/words.h"

namespace muster::core {
namespace {

using Kind = RolloutEvent::Kind;

// The version that the edit gives a role that it did not have.
std::optional<std::string> Newcomer(const Ramp& before, const Ramp& after, Kind kind) {
  if (after.current != before.current) return after.current;
  return after.ramping != before.ramping || kind == Kind::kStart ? after.ramping : std::nullopt;
}

}  // namespace

Result<RolloutResult> Director::Change(const RolloutChange& change) {
  const std::string& name = change.target.deployment;
  const bool makes_it =
      change.kind == Kind::kCurrent || change.kind == Kind::kRamp || change.kind == Kind::kStart;
  if (!makes_it && !deployments_.records().contains(name)) {
    return Fail(Code::kNotFound,
                "no deployment named {} has had a version; `muster rollout status` lists them",
                name);
  }
  RolloutResult result;
  MUSTER_ASSIGN(result.changed,
                change.kind == Kind::kForget ? Forget(change) : Route(change, result.warning));
  result.deployment = View(name, CountWork());
  return result;
}

Result<bool> Director::Route(const RolloutChange& change, std::string& warning) {
  const DeploymentRecord before = deployments_.RecordOf(change.target.deployment);
  Result<std::optional<Edit>> edit = Apply(before, change, now());
  if (edit && !*edit) return false;
  MUSTER_TRY(CheckRevision(change));
  MUSTER_ASSIGN(std::optional<Edit> made, std::move(edit));

  if (const auto version = Newcomer(before.ramp, made.value().next.ramp, change.kind)) {
    const Target target{before.name, *version};
    if (const std::string lack = FindLack(target); !lack.empty()) {
      if (*version == NameOf("") && !change.force)
        return Fail(Code::kConflict, "no version is named unversioned; write --unversioned");
      // To leave versioning is the way out of trouble, so it needs no workers ready.
      const bool is_way_out = version->empty() && deployments_.Workers(target) == 0;
      if (!change.force && !is_way_out) {
        return Fail(Code::kConflict,
                    "{} {}; start one with `--deployment {}`, or pass --force to let the tasks "
                    "wait",
                    Describe(target), lack, FlagFor(target));
      }
      warning = fmt::format("{} {}, so tasks will wait", Describe(target), lack);
    }
    MUSTER_TRY(deployments_.Admit(target));
    // That may have evicted a version.
    made.value().next.history = deployments_.RecordOf(before.name).history;
  }
  Commit(std::move(made).value(), change.kind, change.user);
  return true;
}

Result<bool> Director::Forget(const RolloutChange& change) {
  const Target& target = change.target;
  const bool is_known = deployments_.versions().contains(target);
  if (target.version.empty() ||
      (!is_known && (change.force || deployments_.PinnedJobs(target) == 0)))
    return false;
  MUSTER_TRY(CheckRevision(change));
  DeploymentRecord record = deployments_.RecordOf(target.deployment);
  const bool is_routed_to =
      record.ramp.current == target.version || record.ramp.ramping == target.version;
  // A worker would only bring it back.
  const char* cure = is_routed_to                       ? "route elsewhere first"
                     : deployments_.Workers(target) > 0 ? "stop its workers first"
                     : deployments_.PinnedJobs(target) > 0 && !change.force
                         ? "let its pinned work finish or cancel it, or pass --force to leave "
                           "it waiting"
                         : nullptr;
  if (cure != nullptr) {
    return Fail(Code::kConflict, "{} {}; {}", Describe(target), deployments_.WhatHolds(target),
                cure);
  }
  if (record.previous == target.version) record.previous.reset();
  deployments_.Forget(target);
  Commit({std::move(record), "forgot " + target.version}, Kind::kForget, change.user);
  return true;
}

Result<> Director::CheckRevision(const RolloutChange& change) const {
  const DeploymentRecord record = deployments_.RecordOf(change.target.deployment);
  if (change.revision.value_or(record.revision) == record.revision) return {};
  std::string last;
  if (!record.history.empty()) {
    const RolloutEvent& event = record.history.back();
    last = fmt::format(" ({} {})", event.user.empty() ? "Muster" : event.user, event.sentence);
  }
  return Fail(Code::kConflict,
              "{} is at revision {}, not {}{}; see `muster rollout status {}`, and decide again",
              record.name, record.revision, change.revision.value_or(0), last, record.name);
}

std::string Director::FindLack(const Target& target) const {
  if (deployments_.Workers(target) == 0 && !fleets_.CanSupply(target)) return "has no worker";
  std::set<std::string> lacking;
  for (const auto& [request, route] : jobs_.routes().all()) {
    const std::string& handler = request.shape.handler;
    if (route.Follows(target.deployment) && request.members.empty() &&
        !deployments_.Serves(target, handler) && !fleets_.CanSupply(target, handler)) {
      lacking.insert(handler.empty() ? "commands" : "the handler " + handler);
    }
  }
  if (lacking.empty()) return "";
  return fmt::format("has no worker for {}, which unfinished jobs need",
                     FirstFew({lacking.begin(), lacking.end()}));
}

void Director::Commit(Edit edit, Kind kind, const std::string& user) {
  const std::string name = edit.next.name;
  deployments_.Replace(std::move(edit.next), kind, user, std::move(edit.sentence));
  absent_since_.erase(name);
  jobs_.Reroute(name);
  for (const WorkerId id : roster_.prefetchers()) {
    Worker& worker = roster_[id];
    if (worker.kind.target.deployment == name) roster_.RecallMisrouted(worker);
  }
}

}  // namespace muster::core
