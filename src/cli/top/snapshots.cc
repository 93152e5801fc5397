#include "cli/top/snapshots.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "client/sleep.h"

namespace muster::cli {
namespace {

constexpr int kLiveRows = 100;  // Enough to fill any window.
constexpr int kRestPerCost = 10;
constexpr Duration kLongestRest = std::chrono::seconds(30);

Result<> AddQueues(Client& client, int rows, PoolSnapshot& pool) {
  MUSTER_ASSIGN(const v1::ListQueuesResponse tree, client.ListQueues({}));
  pool.capacity = tree.capacity();
  if (!tree.queues().empty()) pool.root = tree.queues(0);
  for (const bool has_jobs : {true, false}) {
    for (const v1::Queue& queue : tree.queues()) {
      if (queue.is_parent() || (queue.jobs() > 0) != has_jobs) continue;
      if (pool.leaf_count++ < rows) pool.leaves.push_back(queue);
    }
  }
  return {};
}

// One page, and never the next: that could be a walk through a million jobs.
Result<> AddJobs(Client& client, int rows, std::initializer_list<v1::TaskState> states,
                 PoolSnapshot& pool) {
  if (std::ssize(pool.jobs) >= std::min<std::int64_t>(rows, pool.root.jobs())) return {};
  v1::ListJobsRequest request;
  request.set_unfinished_only(true);
  request.set_limit(rows - static_cast<int>(pool.jobs.size()));
  for (const v1::TaskState state : states) request.add_states(state);
  MUSTER_ASSIGN(const v1::ListJobsResponse page, client.ListJobs(request));
  for (const v1::Job& job : page.jobs()) {
    // Its state may have changed between two calls.
    if (std::ranges::count(pool.jobs, job.id(), &v1::Job::id) == 0) pool.jobs.push_back(job);
  }
  return {};
}

}  // namespace

Result<PoolSnapshot> TakeSnapshot(Client& client, int rows) {
  PoolSnapshot pool;
  MUSTER_TRY(AddQueues(client, rows, pool));
  MUSTER_TRY(AddJobs(client, rows, {v1::TASK_STATE_RUNNING, v1::TASK_STATE_ASSIGNED}, pool));
  MUSTER_TRY(AddJobs(client, rows, {v1::TASK_STATE_QUEUED, v1::TASK_STATE_WAITING}, pool));
  MUSTER_ASSIGN(pool.overview, client.GetOverview({}));
  v1::ListWorkersRequest first_few;
  first_few.set_limit(rows);
  MUSTER_ASSIGN(const v1::ListWorkersResponse page, client.ListWorkers(first_few));
  pool.workers.assign(page.workers().begin(), page.workers().end());
  MUSTER_ASSIGN(pool.history, client.GetHistory({}));
  return pool;
}

SnapshotFeed::SnapshotFeed(const Endpoint& endpoint, Duration every, std::function<void()> on_news)
    : on_news_(std::move(on_news)),
      thread_([=, this](const std::stop_token& stop) { Run(stop, endpoint, every); }) {}

SnapshotFeed::News SnapshotFeed::Latest() const {
  const std::scoped_lock lock(mutex_);
  return news_;
}

void SnapshotFeed::Run(const std::stop_token& stop, const Endpoint& endpoint, Duration every) {
  const auto on_lost = [this](const Error& error) {
    Publish({.pool = Latest().pool, .outage = "Waiting: " + error.message});
  };
  Client client({.endpoint = endpoint,
                 .patience = ClientOptions::kForever,
                 .stop = stop,
                 .on_server_lost = on_lost});
  for (Duration last_cost{};;) {
    const MonoTime began = MonoNow();
    Result<PoolSnapshot> pool = TakeSnapshot(client, kLiveRows);
    if (!pool) {
      Publish({.failure = pool.error()});
      return;
    }
    Publish({.pool = std::make_shared<const PoolSnapshot>(*std::move(pool))});
    // One slow answer may have been an outage, but two mean that the server finds this hard.
    const Duration cost = MonoNow() - began;
    const Duration rest = kRestPerCost * std::min(cost, last_cost);
    last_cost = cost;
    if (!SleepUnlessStopped(std::max(every, std::min(rest, kLongestRest)), stop)) return;
  }
}

void SnapshotFeed::Publish(News news) {
  const std::scoped_lock lock(mutex_);
  news_ = std::move(news);
  on_news_();
}

}  // namespace muster::cli
