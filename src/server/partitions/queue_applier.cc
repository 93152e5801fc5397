#include "server/partitions/queue_applier.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "config/queue_file.h"
#include "server/api/findings.h"

namespace muster::server {
namespace {

using Steps = std::vector<core::PlanStep>;

std::string_view Verb(core::PlanStep::Action action) {
  using enum core::PlanStep::Action;
  switch (action) {
    case kAdd: return "add";
    case kChange: return "change";
    case kRemove: return "remove";
    case kDrain: return "drain";
    case kRestore: return "restore";
    case kPreserve: return "preserve";
  }
  std::unreachable();
}

std::string Describe(const core::PlanStep& step) {
  std::string text =
      fmt::format("{} {}", Verb(step.action), step.path.empty() ? "its settings" : step.path);
  if (!step.moved_to.empty()) text += " as " + step.moved_to;
  if (step.counts.jobs > 0) text += fmt::format(" (jobs: {})", step.counts.jobs);
  if (!step.detail.empty()) text += ": " + step.detail;
  return text;
}

}  // namespace

Result<> QueueApplier::Complete(Trees& trees, core::Removal removal) {
  // From the store, which also has any that an earlier call made but could not start.
  MUSTER_ASSIGN(const std::vector<std::string> names, catalog_.ListPartitions());
  std::uint64_t revision = 0;
  for (const std::string& name : names) {
    const std::unique_ptr<store::Store> store = catalog_.OpenPartition(name);
    MUSTER_ASSIGN(const core::TreeRecord in_force, store->ReadTree());
    MUSTER_ASSIGN(const std::optional<core::TreeChange> wanted, store->ReadWantedTree());
    revision = std::max({revision, in_force.revision, wanted ? wanted->revision : 0});
    trees.try_emplace(name, core::TreeChange{.config = core::ClosedTree()});
  }
  if (trees.size() > kMaxPartitions) {
    return Fail(Code::kInvalid,
                "that makes {} partitions, with those of earlier files, and the limit is {}; use "
                "fewer, or names that `muster partitions` lists",
                trees.size(), kMaxPartitions);
  }
  for (auto& [name, change] : trees) {
    change.removal = removal;
    change.revision = revision + 1;
  }
  return {};
}

Result<Steps> QueueApplier::PlanOne(const std::string& name, const core::TreeChange& change) {
  if (Backend* backend = partitions_.Find(name)) {
    return backend->engine.Call([&](engine::Partition& partition) {
      return Result<Steps>(partition.core().PlanTree(change));
    });
  }
  const core::Core empty(partitions_.config(), {.tree = {.config = core::ClosedTree()}},
                         ReadClocks());
  return empty.PlanTree(change);
}

Result<Steps> QueueApplier::ApplyOne(const std::string& name, const core::TreeChange& change) {
  if (Backend* backend = partitions_.Find(name)) {
    return backend->engine.Call([&](engine::Partition& partition) {
      return Result<Steps>(partition.core().ApplyTree(change));
    });
  }
  MUSTER_ASSIGN(Steps steps, PlanOne(name, change));
  MUSTER_TRY(partitions_.Start(name));
  // Its load applied the tree. Waiting for a batch makes that durable, as it is for the others.
  MUSTER_TRY(ApplyOne(name, change));
  return steps;
}

Result<QueueApplier::Plan> QueueApplier::Apply(const Request& request) {
  config::QueueFile file = config::ParseQueueFile(request.text);
  if (!file.errors.empty()) {
    return Refusal(request.file_name, file.errors, "`muster queue check` lists them all");
  }
  Plan plan;
  for (const config::Finding& warning : file.warnings) {
    plan.warnings.push_back(LineOf(request.file_name, warning));
  }
  Trees trees;
  for (auto& [name, tree] : file.partitions) trees[name].config = std::move(tree);

  const std::scoped_lock lock(mutex_);
  MUSTER_TRY(Complete(trees, request.removal));
  if (request.dry_run) {
    for (const auto& [name, change] : trees) {
      MUSTER_ASSIGN(plan.steps[name], PlanOne(name, change));
    }
    return plan;
  }
  MUSTER_TRY(catalog_.WantTrees(trees));
  // There is no going back now, so one partition's trouble must not hold up the others.
  Result<> outcome;
  for (const auto& [name, change] : trees) {
    if (Result<Steps> steps = ApplyOne(name, change)) {
      plan.steps[name] = *std::move(steps);
    } else {
      outcome = Fail(Code::kUnavailable,
                     "the file is stored, and takes effect in partition {} once that loads: {}",
                     name, steps.error().message);
    }
  }
  MUSTER_TRY(outcome);
  return plan;
}

Result<> QueueApplier::ApplyFile(const std::string& path) {
  MUSTER_ASSIGN(const std::string text, ReadFile(path));
  MUSTER_ASSIGN(const Plan plan, Apply({.text = text, .file_name = path}));
  for (const std::string& warning : plan.warnings) Log("warning: {}", warning);
  std::size_t changes = 0;
  for (const auto& [partition, steps] : plan.steps) {
    for (const core::PlanStep& step : steps) Log("partition {}: {}", partition, Describe(step));
    changes += steps.size();
  }
  Log("applied {}{}", path, changes == 0 ? ", which changes nothing" : "");
  return {};
}

}  // namespace muster::server
