// What a worker or a fleet lacks for a task, and what to do about it.
#include <absl/strings/str_join.h>

#include "core/explain/explain.h"

namespace muster::core {
namespace {

std::string FirstLacking(const Resources& need, const Resources& have) {
  std::string first;
  ForEachType(Beyond(need, have), [&](std::string_view type, std::int64_t /*amount*/) {
    if (first.empty() || type == kGpu) first = type;
  });
  return first;
}

std::string HowToOpen(const Roster& roster, const Worker& worker) {
  const std::string& name = worker.profile->name;
  if (!worker.session || worker.leaving || worker.status.retiring)
    return fmt::format("Bring worker {} back, or start one like it", name);
  if (!worker.status.fault.empty())
    return fmt::format("Mend this, and the worker returns by itself: {}", worker.status.fault);
  const std::optional<Cordon> cordon = roster.Views({.name = name}).front().cordon;
  const std::string what =
      cordon ? "--label " + absl::StrJoin(cordon->labels, " --label ", absl::PairFormatter("="))
             : name;
  return fmt::format("Run `muster enable {}`, or start a worker like {}", what, name);
}

// For a task whose version has no worker. `other` is of the worker that comes nearest.
std::string FixForTarget(const Core::Parts& parts, const Routing& routing, const Target& wanted,
                         const Target& other) {
  const std::string start = wanted == Target()
                                ? "Start a worker without --deployment"
                                : "Start a worker with --deployment " + FlagFor(wanted);
  if (other.deployment != wanted.deployment)
    return fmt::format("{}, or submit with --deployment {}", start, other.deployment);
  if (routing.pinned) return start + ", since the job is pinned to that version";
  if (parts.deployments.RecordOf(wanted.deployment).ramp.ramping == wanted.version)
    return fmt::format("{}, or end the ramp with `muster rollout undo {}`", start,
                       wanted.deployment);
  return fmt::format("{}, or run `muster rollout current {} {}`", start, other.deployment,
                     other.version.empty() ? "--unversioned" : other.version);
}

}  // namespace

std::string Describe(const Mismatch& mismatch, const WorkerKind& kind, const Shape& task) {
  switch (mismatch.kind) {
    case Mismatch::Kind::kDeployment: return "are in another deployment";
    case Mismatch::Kind::kVersion: return "are of another version";
    case Mismatch::Kind::kWork:
      return task.handler.empty() ? "run no commands" : "lack the handler " + task.handler;
    case Mismatch::Kind::kTrust: return "take no users' commands";
    case Mismatch::Kind::kSize: return "are of another size";
    case Mismatch::Kind::kLabel: return fmt::format("differ in the label {}", mismatch.label);
    case Mismatch::Kind::kCapacity: break;
  }
  const std::string type = FirstLacking(task.resources, kind.capacity);
  return (AmountOf(kind.capacity, type) == 0 ? "have no " : "have too little ") + type;
}

std::string FixFor(const Core::Parts& parts, const Routing& routing, const Shape& task) {
  const Roster& roster = parts.roster;
  std::optional<Mismatch> nearest;
  Target nearest_target;
  Resources most;
  for (const auto& [name, id] : roster.by_name()) {
    const Worker& worker = roster[id];
    const std::optional<Mismatch> mismatch = FindMismatch(worker.kind, task);
    if (!mismatch) return HowToOpen(roster, worker);
    if (!nearest || mismatch->kind > nearest->kind) {
      nearest = mismatch;
      nearest_target = worker.kind.target;
    }
    if (mismatch->kind != Mismatch::Kind::kCapacity) continue;
    most += Beyond(worker.kind.capacity, most);
  }
  if (!nearest && task.target != Target())
    return "Start a worker with --deployment " + FlagFor(task.target);
  switch (nearest.value_or(Mismatch()).kind) {
    case Mismatch::Kind::kDeployment:
    case Mismatch::Kind::kVersion: return FixForTarget(parts, routing, task.target, nearest_target);
    case Mismatch::Kind::kWork:
      return task.handler.empty() ? "Start a worker with `muster worker`"
                                  : "Start a worker that serves " + task.handler;
    case Mismatch::Kind::kTrust:
      return "Start a worker with --sandbox, --run-as USER or --trust-users";
    case Mismatch::Kind::kSize:
      return "Leave out --size, or start a worker with --size " + task.constraints.size;
    case Mismatch::Kind::kLabel:
      return fmt::format("Ask for another {0}, or start a worker with a fitting --label {0}=...",
                         nearest->label);
    case Mismatch::Kind::kCapacity: break;
  }
  return fmt::format("Ask for less, or start a larger worker: none has more than {}",
                     Describe(most));
}

void BlameFleet(const Core::Parts& parts, const Job& job, const Shape& task, Explanation& misfit) {
  const Fleet* nearest = nullptr;
  std::optional<Mismatch> mismatch;
  const auto kind_of = [](const Fleet& fleet) -> const WorkerKind& {
    return fleet.lines.at(fleet.newest().worker.target).kind;
  };
  for (const auto& [name, fleet] : parts.fleets.all()) {
    const std::optional<Mismatch> found = FindMismatch(kind_of(fleet), task);
    if (fleet.record.is_deleted ||
        (nearest != nullptr && (!mismatch || (found && found->kind <= mismatch->kind))))
      continue;
    nearest = &fleet;
    mismatch = found;
  }
  if (nearest == nullptr) return;
  const std::string& name = nearest->record.name;
  if (!mismatch) {
    misfit.sentence +=
        fmt::format("; fleet {} may have only {}", name, Counted(nearest->most(), "worker"));
    misfit.fix =
        fmt::format("Run `muster fleet scale {} SIZE`, or raise the size in its file", name);
    return;
  }
  misfit.sentence += fmt::format("; the workers of fleet {} {}", name,
                                 Describe(*mismatch, kind_of(*nearest), task));
  if (!misfit.obstacles.empty()) return;
  if (mismatch->kind <= Mismatch::Kind::kVersion) {
    misfit.fix = FixForTarget(parts, job.record.routing, task.target, kind_of(*nearest).target);
  } else if (mismatch->kind == Mismatch::Kind::kTrust) {
    misfit.fix = "Set sandbox, run_as or trust_users under `worker` in the fleet's file";
  } else {
    misfit.fix = "Ask for what its workers offer, or change `worker` in the fleet's file";
  }
}

}  // namespace muster::core
