#include "server/partitions/queue_applier.h"

#include <algorithm>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "client/wire.h"
#include "config/queue_file.h"
#include "server/api/findings.h"
#include "server/cluster/directory.h"
#include "server/cluster/forwarding.h"

namespace muster::server {
namespace {

using Plan = QueueApplier::Plan;
using Steps = std::vector<core::PlanStep>;

constexpr Duration kPatienceWithOwners = std::chrono::seconds(30);

static_assert(Number(core::PlanStep::Action::kAdd) == v1::QueueChange::ACTION_ADD &&
              Number(core::PlanStep::Action::kPreserve) == v1::QueueChange::ACTION_PRESERVE);

Plan PlanOf(const std::string& partition, const Steps& steps) {
  Plan plan;
  for (const core::PlanStep& step : steps) {
    v1::QueueChange& wire = *plan.add_changes();
    wire.set_partition(partition);
    wire.set_path(step.path);
    wire.set_action(static_cast<v1::QueueChange::Action>(step.action));
    wire.set_detail(client::ToMessageText(step.detail));
    wire.set_moved_to(step.moved_to);
    wire.set_jobs(step.counts.jobs);
    wire.set_running(step.counts.running);
    wire.set_queued(step.counts.prefetched + step.counts.queued + step.counts.waiting);
  }
  return plan;
}

core::Removal RemovalOf(const QueueApplier::Request& request) {
  return request.preserve_removed() ? core::Removal::kPreserve : core::Removal::kDrain;
}

std::unexpected<Error> Belated(const std::string& partition, std::string_view why) {
  return Fail(Code::kUnavailable,
              "the file is stored, and takes effect in partition {} once that loads: {}", partition,
              why);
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

Result<Plan> QueueApplier::PlanHere(const std::string& name, const core::TreeChange& change) {
  if (partitions_.IsRunning(name)) {
    return partitions_.Find(name)->engine.Call([&](engine::Partition& partition) {
      return Result<Plan>(PlanOf(name, partition.core().PlanTree(change)));
    });
  }
  const core::Core empty(partitions_.config(), {.tree = {.config = core::ClosedTree()}},
                         ReadClocks());
  return PlanOf(name, empty.PlanTree(change));
}

Result<Plan> QueueApplier::PlanAtOwner(const std::string& name, const core::TreeChange& change,
                                       const Request& request, std::string_view authorization) {
  if (directory_ == nullptr || partitions_.Find(name) == nullptr) return PlanHere(name, change);
  const Envelope envelope{
      .method = MethodOf(*Request::descriptor(), /*is_stream=*/false),
      .partition = name,
      .headers = {{kForwardedFor, "server"}, {"authorization", std::string(authorization)}}};
  // It is asked for no more than a plan, so it can be asked again.
  const MonoTime deadline = MonoNow() + kPatienceWithOwners;
  while (true) {
    const Route route = directory_->RouteTo(name, /*was_forwarded=*/false);
    if (route.is_here) return PlanHere(name, change);
    Plan plan;
    const auto ending = Forward(*relays_, route, envelope, Exchange::Of(request, plan));
    if (!ending) continue;
    if (*ending) return plan;
    if (ending->error().code != Code::kUnavailable || MonoNow() > deadline ||
        !directory_->AwaitNews()) {
      return std::unexpected(ending->error());
    }
  }
}

Result<Plan> QueueApplier::PlanFor(const std::string& partition, const Request& request) {
  config::QueueFile file = config::ParseQueueFile(request.text());
  if (!file.errors.empty()) return Refusal(request.file_name(), file.errors, "");
  const auto tree =
      std::ranges::find(file.partitions, partition, &config::QueueFile::Partition::name);
  return PlanHere(partition,
                  {.config = tree == file.partitions.end() ? core::ClosedTree() : tree->tree,
                   .removal = RemovalOf(request)});
}

Result<Plan> QueueApplier::ApplyHere(const std::string& name, const core::TreeChange& change) {
  if (partitions_.IsRunning(name)) {
    return partitions_.Find(name)->engine.Call([&](engine::Partition& partition) {
      return Result<Plan>(PlanOf(name, partition.ApplyTree(change)));
    });
  }
  MUSTER_ASSIGN(Plan plan, PlanHere(name, change));
  MUSTER_TRY(partitions_.Start(name));
  // Its load applied the tree. Waiting for a batch makes that durable, as it is for the others.
  MUSTER_TRY(ApplyHere(name, change));
  return plan;
}

// Each finds its tree in the store with its next beat.
Result<> QueueApplier::AwaitOwners(const Trees& trees) {
  const MonoTime deadline = MonoNow() + kPatienceWithOwners;
  for (const auto& [name, change] : trees) {
    const std::unique_ptr<store::Store> store = catalog_.OpenPartition(name);
    while (store->ReadTree().value_or(core::TreeRecord()).revision < change.revision) {
      if (MonoNow() > deadline || !directory_->AwaitNews())
        return Belated(name, "it is not running");
    }
  }
  directory_->AwaitPeers();  // So that all know of any new partition.
  return {};
}

Result<Plan> QueueApplier::Apply(const Request& request, std::string_view authorization,
                                 const std::string& user) {
  const std::string file_name = request.file_name().empty() ? "queues.yaml" : request.file_name();
  config::QueueFile file = config::ParseQueueFile(request.text());
  if (!file.errors.empty()) {
    return Refusal(file_name, file.errors, "`muster queue check` lists them all");
  }
  Plan plan;
  for (const config::Finding& warning : file.warnings)
    plan.add_warnings(LineOf(file_name, warning));
  Trees trees;
  for (auto& [name, tree] : file.partitions) trees[name].config = std::move(tree);

  const std::scoped_lock lock(mutex_);
  MUSTER_TRY(Complete(trees, RemovalOf(request)));
  for (auto& [name, change] : trees) change.user = user;
  if (request.dry_run() || directory_ != nullptr) {
    for (const auto& [name, change] : trees) {
      MUSTER_ASSIGN(const Plan part, PlanAtOwner(name, change, request, authorization));
      plan.MergeFrom(part);
    }
  }
  if (request.dry_run()) return plan;
  MUSTER_TRY(catalog_.WantTrees(trees));
  if (directory_ != nullptr) {
    MUSTER_TRY(AwaitOwners(trees));
    return plan;
  }
  // There is no going back now, so one partition's trouble must not hold up the others.
  Result<> outcome;
  for (const auto& [name, change] : trees) {
    if (const Result<Plan> part = ApplyHere(name, change)) {
      plan.MergeFrom(*part);
    } else {
      outcome = Belated(name, part.error().message);
    }
  }
  MUSTER_TRY(outcome);
  return plan;
}

Result<> QueueApplier::ApplyFile(const std::string& path, std::string_view authorization) {
  Request request;
  MUSTER_ASSIGN(*request.mutable_text(), ReadFile(path));
  request.set_file_name(client::ToMessageText(path));
  Result<Plan> applied = Apply(request, authorization);
  // Servers that start together apply their files together, and all but one must do so again.
  const MonoTime deadline = MonoNow() + kPatienceWithOwners;
  while (directory_ != nullptr && !applied && applied.error().code == Code::kUnavailable &&
         MonoNow() < deadline && directory_->AwaitNews()) {
    applied = Apply(request, authorization);
  }
  MUSTER_ASSIGN(const Plan plan, std::move(applied));
  for (const std::string& warning : plan.warnings()) Warn("warning: {}", warning);
  Log("applied {}{}", path, plan.changes().empty() ? ", which changes nothing" : "");
  return {};
}

}  // namespace muster::server
