#include "server/monitor/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <span>

#include "client/outcome.h"
#include "server/api/convert.h"
#include "server/cluster/directory.h"
#include "server/monitor/exposition.h"
#include "server/monitor/pulse.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

using Labels = Exposition::Labels;

// In each partition. Users can make queues and deployments just by naming them.
constexpr std::size_t kMostQueues = 200;
constexpr std::size_t kMostDeployments = 100;
constexpr std::size_t kMostFleets = 100;

struct Views {
  core::TreeView tree;
  core::PoolView pool;
  std::vector<core::DeploymentView> deployments;
  std::vector<core::FleetView> fleets;
};

Labels With(Labels labels, std::string_view key, std::string value) {
  labels.emplace_back(key, std::move(value));
  return labels;
}

template <typename Item>
std::span<const Item> AtMost(std::size_t count, const std::vector<Item>& items) {
  return std::span(items).first(std::min(count, items.size()));
}

// Adds metrics that all have some labels.
struct Scope {
  Exposition& out;
  Labels labels;

  [[nodiscard]] Scope Of(std::string_view key, std::string value) const {
    return {out, With(labels, key, std::move(value))};
  }
  void Add(std::string_view name, std::string_view help, const Histogram& histogram) const {
    out.Add(name, help, labels, histogram);
  }
  void Add(std::string_view name, std::string_view help, auto value) const {
    out.Add(name, help, labels, static_cast<double>(value));
  }
  void AddByState(std::string_view name, std::string_view help,
                  std::initializer_list<std::pair<const char*, std::int64_t>> counts) const {
    for (const auto& [state, count] : counts) Of("state", state).Add(name, help, count);
  }
};

// `name` is their prefix, and `what` says what the amounts are. Types that it lacks are left out.
void AddAmounts(const Scope& scope, std::string_view name, std::string_view what,
                const core::Quota& amounts) {
  const auto add = [&](std::string_view type, std::string_view unit, double divisor) {
    const auto amount = amounts.find(std::string(type));
    if (amount == amounts.end()) return;
    scope.Add(fmt::format("{}_{}", name, unit), what,
              static_cast<double>(amount->second) / divisor);
  };
  add(core::kCpu, "cpu_cores", 1000);
  add(core::kMemory, "memory_bytes", 1);
  add(core::kGpu, "gpus", kWholeGpu);
}

// With their zeros, so that a series does not come and go.
core::Quota MainTypesOf(const Resources& resources) {
  return {{std::string(core::kCpu), resources.cpu_millis},
          {std::string(core::kMemory), resources.memory_bytes},
          {std::string(core::kGpu), resources.gpu_millis}};
}

void AddTasks(const Scope& scope, std::string_view name, std::string_view help,
              const core::QueueCounts& counts) {
  scope.AddByState(name, help,
                   {{"waiting", counts.waiting},
                    {"queued", counts.queued},
                    {"prefetched", counts.prefetched},
                    {"running", counts.running}});
}

void AddQueues(const Scope& partition, core::TreeView tree) {
  const core::QueueView& root = tree.queues.front();
  AddTasks(partition, "tasks", "Unfinished tasks.", root.counts);
  partition.Add("jobs", "Unfinished jobs.", root.counts.jobs);
  AddAmounts(partition, "capacity", "What the workers offer.", MainTypesOf(tree.capacity));
  AddAmounts(partition, "used", "What tasks have reserved.", MainTypesOf(root.used));
  partition.Add("queues", "Queues, whether or not they have metrics of their own.",
                tree.queues.size());
  std::ranges::stable_sort(tree.queues, {}, [](const core::QueueView& queue) {
    return std::pair(queue.config.origin == core::QueueOrigin::kDynamic,
                     std::ranges::count(queue.config.path, '.'));
  });
  for (const core::QueueView& queue : AtMost(kMostQueues, tree.queues)) {
    const Scope scope = partition.Of("queue", queue.config.path);
    AddTasks(scope, "queue_tasks", "Unfinished tasks in the queue and below it.", queue.counts);
    AddAmounts(scope, "queue_used", "What the tasks in the queue and below it have reserved.",
               MainTypesOf(queue.used));
    AddAmounts(scope, "queue_guaranteed", "The queue's guarantee.", queue.guaranteed);
    AddAmounts(scope, "queue_max", "The queue's maximum.", queue.config.settings.max);
  }
}

void AddWorkers(const Scope& partition, const core::PoolView& pool) {
  partition.AddByState("workers", "Workers.",
                       {{"idle", pool.idle},
                        {"busy", pool.assigned + pool.busy},
                        {"disabled", pool.disabled},
                        {"lost", pool.lost}});
  std::int64_t unsuited = 0;
  for (const core::Demand& demand : pool.demand) unsuited += demand.workers == 0 ? demand.tasks : 0;
  partition.Add("unplaceable_tasks",
                "Ready tasks that no worker could hold, even if it were empty.", unsuited);
}

void AddDeployment(const Scope& scope, const core::DeploymentRecord& deployment) {
  const core::Ramp& ramp = deployment.ramp;
  scope.Of("current", ramp.current)
      .Of("ramping", ramp.ramping.value_or(""))
      .Add("deployment_info", "The versions that the deployment routes to.", 1);
  scope.Add("deployment_ramp_ratio", "The share of keys that go to the ramping version.",
            ramp.percent.value / 100.0);
}

void AddFleet(const Scope& scope, const core::FleetView& fleet) {
  scope.AddByState("fleet_workers", "The fleet's workers.",
                   {{"starting", fleet.starting},
                    {"idle", fleet.idle},
                    {"busy", fleet.busy},
                    {"draining", fleet.draining},
                    {"stopping", fleet.stopping}});
  scope.Add("fleet_desired_workers", "How many workers the fleet is to have.", fleet.desired);
  scope.Add("fleet_demanded_workers", "How many would have a task now.", fleet.demand.workers);
  scope.Add("fleet_unserved_tasks", "Tasks that wait beyond the fleet's maximum, or their quota.",
            fleet.demand.unserved_tasks);
  scope.Add("fleet_failing", "1 from when a worker has broken until one has proved healthy.",
            !fleet.record.problem.empty());
}

void AddCounts(const Scope& partition, Counts counts) {
  partition.Add("submitted_jobs_total", "Jobs that were accepted.", counts.flow.submitted);
  partition.Add("submitted_tasks_total", "The tasks that those had then.", counts.submitted_tasks);
  partition.Add("task_wait_seconds", "From when a task was free to start until it first did.",
                counts.flow.waits);
  partition.Add("attempt_duration_seconds", "How long attempts ran.", counts.runs);
  // A counter that appears only with its first event hides that one from rate().
  counts.attempts[{core::TaskState::kSucceeded, core::Reason::kNone}];
  counts.attempts[{core::TaskState::kFailed, core::Reason::kExit}];
  counts.events[{store::Subject::kWorker, "lost"}];
  counts.events[{store::Subject::kDeployment, "withdrawn"}];
  for (const auto& [end, count] : counts.attempts) {
    partition.Of("state", muster::NameOf(ToWire(end.first)))
        .Of("reason", muster::NameOf(static_cast<v1::Reason>(end.second)))
        .Add("attempts_total", "Attempts that have ended, whether or not their tasks run again.",
             count);
  }
  for (const auto& [kind, count] : counts.events) {
    partition.Of("subject", NameOf(kind.first))
        .Of("action", kind.second)
        .Add("events_total", "Entries in the journal that `muster events` reads.", count);
  }
}

void AddPartition(const Scope& partition, Backend& backend) {
  const Result<Views> views = backend.engine.Call([](engine::Partition& loaded) {
    const core::Core& core = loaded.core();
    return Result<Views>({core.Queues(), core.Overview(), core.Deployments(""),
                          core.Fleets("", /*with_members=*/false)});
  });
  partition.Add("partition_up", "0 while the partition's commits fail.", views.has_value());
  partition.Add("store_full", "1 while new work is refused for want of disk.",
                !backend.store.CheckSpace());
  partition.Add("commit_duration_seconds", "How long commits took.", backend.engine.commit_times());
  partition.Add("watchers", "Open streams of changes.", backend.pulse.feed().readers());
  AddCounts(partition, backend.pulse.counts());
  if (!views) return;
  AddQueues(partition, views->tree);
  AddWorkers(partition, views->pool);
  for (const core::DeploymentView& each : AtMost(kMostDeployments, views->deployments))
    AddDeployment(partition.Of("deployment", each.record.name), each.record);
  for (const core::FleetView& each : AtMost(kMostFleets, views->fleets))
    AddFleet(partition.Of("fleet", each.record.name), each);
}

void AddProcess(const Scope& server) {
  server.Of("version", MUSTER_VERSION).Add("build_info", "The server's version.", 1);
  server.Add("process_cpu_seconds_total", "The server's processor time.",
             static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  server.Add("process_resident_memory_bytes", "The server's memory.", pages * ::getpagesize());
}

}  // namespace

std::string Metrics(Site& site, Traffic& traffic) {
  Exposition exposition;
  const Scope server{exposition};
  AddProcess(server);
  server.Add("http_connections", "Open HTTP connections.", traffic.connections().load());
  for (const auto& [kind, count] : traffic.responses()) {
    server.Of("route", std::string(kind.first))
        .Of("code", std::to_string(kind.second))
        .Add("http_requests_total", "HTTP requests that have been answered.", count);
  }
  for (Backend* backend : site.partitions.All()) {
    const Scope partition = server.Of("partition", backend->partition);
    const bool is_owned = site.partitions.IsRunning(backend->partition);
    partition.Add("partition_owned", "1 if this server schedules the partition.", is_owned);
    if (is_owned) AddPartition(partition, *backend);
  }
  return exposition.Text();
}

}  // namespace muster::server
