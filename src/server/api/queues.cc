#include <algorithm>

#include "base/clock.h"
#include "client/wire.h"
#include "config/queue_file.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/partitions/queue_applier.h"

namespace muster::server {
namespace {

static_assert(Number(core::QueueOrigin::kDynamic) == v1::Queue::ORIGIN_DYNAMIC &&
              Number(core::QueueOrigin::kPreserved) == v1::Queue::ORIGIN_PRESERVED);

core::Quota ByType(const Resources& resources) {
  core::Quota quota(resources.named.begin(), resources.named.end());
  if (resources.cpu_millis > 0) quota.emplace(core::kCpu, resources.cpu_millis);
  if (resources.memory_bytes > 0) quota.emplace(core::kMemory, resources.memory_bytes);
  if (resources.gpu_millis > 0) quota.emplace(core::kGpu, resources.gpu_millis);
  return quota;
}

core::Quota Beyond(const core::Quota& used, const core::Quota& guaranteed) {
  core::Quota excess;
  for (const auto& [type, amount] : used) {
    const auto entry = guaranteed.find(type);
    const std::int64_t over = amount - (entry == guaranteed.end() ? 0 : entry->second);
    if (over > 0) excess.emplace(type, over);
  }
  return excess;
}

// Of the types that the pool has.
double DominantShare(const core::Quota& amounts, const core::Quota& capacity) {
  double share = 0;
  for (const auto& [type, amount] : amounts) {
    const auto whole = capacity.find(type);
    if (whole == capacity.end()) continue;
    share = std::max(share, static_cast<double>(amount) / static_cast<double>(whole->second));
  }
  return share;
}

void Fill(const core::QueueView& queue, const core::Quota& capacity, v1::Queue& wire) {
  const auto fill = [](auto& out, const auto& map) { out.insert(map.begin(), map.end()); };
  const core::QueueSettings& settings = queue.config.settings;
  const core::Quota used = ByType(queue.used);
  const core::Quota borrowed = Beyond(used, queue.guaranteed);
  wire.set_path(queue.config.path);
  wire.set_is_parent(queue.config.is_parent);
  wire.set_origin(static_cast<v1::Queue::Origin>(queue.config.origin));
  wire.set_draining(queue.draining);
  fill(*wire.mutable_guaranteed(), queue.guaranteed);
  fill(*wire.mutable_max(), settings.max);
  fill(*wire.mutable_used(), used);
  fill(*wire.mutable_borrowed(), borrowed);
  wire.set_jobs(queue.counts.jobs);
  wire.set_running(queue.counts.running);
  wire.set_prefetched(queue.counts.prefetched);
  wire.set_queued(queue.counts.queued);
  wire.set_waiting(queue.counts.waiting);
  wire.set_weight(static_cast<double>(queue.weight_millis) / 1000);
  wire.set_guaranteed_share(DominantShare(queue.guaranteed, capacity));
  wire.set_used_share(DominantShare(used, capacity));
  wire.set_borrowed_share(DominantShare(borrowed, capacity));
  wire.set_max_jobs(settings.max_jobs);
  fill(*wire.mutable_properties(), config::PropertiesOf(settings));
  for (const auto& [name, ramp] : queue.deployments) {
    v1::Queue::DeploymentInUse& deployment = *wire.add_deployments();
    deployment.set_name(name);
    ToWire(ramp, *deployment.mutable_ramp());
  }
}

void Fill(const store::UsageRow& row, v1::Usage& wire) {
  wire.set_queue(row.queue);
  wire.set_user(row.user);
  wire.set_attempts(row.attempts);
  wire.set_task_seconds(row.task_seconds);
  wire.set_cpu_seconds(row.cpu_seconds);
  wire.set_memory_gib_seconds(row.memory_gib_seconds);
  wire.set_gpu_seconds(row.gpu_seconds);
}

}  // namespace

Result<v1::ApplyQueuesResponse> Handle(const Call& call, const v1::ApplyQueuesRequest& request) {
  if (call.was_forwarded) return call.site.applier.PlanFor(call.backend.partition, request);
  return call.site.applier.Apply(request, call.authorization, call.caller.who.user);
}

Result<v1::ListQueuesResponse> Handle(const Call& call, const v1::ListQueuesRequest& /*request*/) {
  MUSTER_ASSIGN(const core::TreeView tree,
                call.backend.engine.Call([](engine::Partition& partition) {
                  return Result<core::TreeView>(partition.core().Queues());
                }));
  v1::ListQueuesResponse response;
  client::ToWire(tree.capacity, *response.mutable_capacity());
  const core::Quota capacity = ByType(tree.capacity);
  for (const core::QueueView& queue : tree.queues) {
    v1::Queue& wire = *response.add_queues();
    wire.set_partition(call.backend.partition);
    Fill(queue, capacity, wire);
  }
  return response;
}

Result<v1::MoveJobResponse> Handle(const Call& call, const v1::MoveJobRequest& request) {
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  MUSTER_ASSIGN(const std::string to, ReadQueueName(request.queue()));
  const auto move = [&](engine::Partition& partition) {
    Result<std::string> from = partition.Move(job.record.id, to, call.caller.who);
    if (from && *from != to) {
      partition.Record(call.Deed(store::Subject::kJob, NameOf(job.record.id), "moved",
                                 fmt::format("is moved from {} to {}", *from, to)));
    }
    return from;
  };
  MUSTER_ASSIGN(const std::string from, call.backend.engine.Call(move));
  v1::MoveJobResponse response;
  response.set_job(Number(job.record.id));
  response.set_from(from);
  response.set_to(to);
  return response;
}

Result<v1::GetUsageResponse> Handle(const Call& call, const v1::GetUsageRequest& request) {
  MUSTER_ASSIGN(const Duration period, ReadDuration("--since", request.since_ms()));
  store::UsageQuery query{
      .since = WallNow() - period, .by_queue = request.by_queue(), .by_user = request.by_user()};
  // So that the answer does not depend on how far the folding has got.
  if (period > store::kFineUsageAge)
    query.since = std::chrono::floor<std::chrono::days>(query.since);
  MUSTER_ASSIGN(std::vector<store::UsageRow> rows, call.backend.store.ReadUsage(query));
  if (rows.empty() && !query.by_queue && !query.by_user) rows.emplace_back();
  v1::GetUsageResponse response;
  for (const store::UsageRow& row : rows) Fill(row, *response.add_rows());
  return response;
}

}  // namespace muster::server
