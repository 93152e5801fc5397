#include "tree_load.h"

#include <deque>

#include "core/core.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

constexpr std::uint32_t kTreeWorkers = 125;
constexpr std::int64_t kWorkerCpus = 16;
constexpr std::uint32_t kGrants = 200'000;

class Pool {
 public:
  explicit Pool(std::vector<core::QueueConfig> leaves) {
    Apply(std::move(leaves));
    for (std::uint32_t i = 0; i < kTreeWorkers; ++i) {
      const core::WorkerProfile profile{.name = fmt::format("w{}", i),
                                        .incarnation = 1,
                                        .capacity = {.cpu_millis = 1000 * kWorkerCpus},
                                        .runs_commands = true};
      core_.OnSync(SessionId{i}, {.hello = core::Hello{.profile = profile, .connection = 1}});
    }
  }

  void Apply(std::vector<core::QueueConfig> queues) {
    queues.insert(queues.begin(), {.path = "root", .is_parent = true});
    core_.ApplyTree({.config = {.queues = std::move(queues)}, .revision = ++revision_});
  }

  Result<JobId> Submit(const std::string& queue, std::uint32_t tasks) {
    return core_.Submit(
        {.queue = queue,
         .groups = {{.count = tasks, .policy = {.resources = {.cpu_millis = 1000}}}}});
  }

  // Returns how many grants it made.
  std::size_t Step() {
    core_.Step();
    const std::uint64_t batch = core_.batch();
    const std::size_t before = running_.size();
    for (const core::Orders& orders : core_.TakeChanges().orders) {
      for (const core::Assignment& assignment : orders.assignments) {
        for (const core::Grant& grant : assignment.grants)
          running_.emplace_back(orders.session, grant.attempt);
      }
    }
    core_.Committed(batch);
    return running_.size() - before;
  }

  Result<> ReplaceOldest() {
    const auto [session, attempt] = running_.front();
    running_.pop_front();
    core_.OnSync(session, {.finished = {{.attempt = attempt}}});
    if (Step() == 1) return {};
    return Fail(Code::kInternal, "a free slot was not filled");
  }

  [[nodiscard]] const core::Core& core() const { return core_; }

 private:
  core::Core core_{{}, {}, {}};
  std::uint64_t revision_ = 0;
  std::deque<std::pair<SessionId, AttemptId>> running_;
};

}  // namespace

Result<std::string> MeasureGrants(std::uint32_t leaves) {
  // Half of the pool is guaranteed, in three sizes, so queues are on both sides of their
  // guarantees.
  std::vector<core::QueueConfig> queues;
  for (std::uint32_t i = 0; i < leaves; ++i) {
    const std::int64_t guarantee = 1 + (250 * kTreeWorkers * kWorkerCpus * (1 + i % 3) / leaves);
    queues.push_back(
        {.path = fmt::format("root.q{}", i), .settings = {.guaranteed = {{"cpu", guarantee}}}});
  }
  Pool pool(queues);
  for (const core::QueueConfig& queue : queues) {
    MUSTER_TRY(pool.Submit(queue.path, 2 * kGrants));
  }
  pool.Step();
  const Stopwatch stopwatch;
  for (std::uint32_t grant = 0; grant < kGrants; ++grant) {
    MUSTER_TRY(pool.ReplaceOldest());
  }
  return fmt::format(R"("us_per_grant": {:.2f})", stopwatch.seconds() * 1e6 / kGrants);
}

Result<std::string> MeasureMove(std::uint32_t tasks) {
  Pool pool({{.path = "root.a"}});
  JobId last{};
  for (std::uint32_t job = 0; job < tasks; ++job) {
    MUSTER_ASSIGN(last, pool.Submit("root.a", 1));
  }
  pool.Step();
  pool.Step();  // Frees what the first made, which is no part of the move.

  const Stopwatch stopwatch;
  pool.Apply({{.path = "root.a", .is_parent = true}, {.path = "root.a.b"}});
  pool.Step();
  const double seconds = stopwatch.seconds();
  if (tasks > kTreeWorkers * kWorkerCpus) {
    MUSTER_TRY(pool.ReplaceOldest());
  }
  const std::optional<core::JobRecord> moved = pool.core().FindJob(last);
  if (moved && moved->queue != "root.preserved.a")
    return Fail(Code::kInternal, "the jobs did not move");
  return fmt::format(R"("stall_ms": {:.3f})", seconds * 1000);
}

}  // namespace muster::bench
