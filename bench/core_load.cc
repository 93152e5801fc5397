#include "core_load.h"

#ifdef MUSTER_SANITIZED
#include <sanitizer/allocator_interface.h>
#else
#include <jemalloc/jemalloc.h>
#endif

#include <algorithm>
#include <array>
#include <vector>

#include "base/limits.h"
#include "core/core.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

constexpr std::uint32_t kQueues = 100;
constexpr std::uint32_t kShapes = 50;
constexpr std::uint32_t kTasksPerJob = 100;
constexpr std::int64_t kWorkerCpuMillis = 16'000;
constexpr std::int64_t kWorkerMemoryBytes = 64 * kGiB;
constexpr Duration kTick = std::chrono::seconds(1);
// A task runs for 1 to this many ticks, so workers free up piecemeal.
constexpr std::size_t kLongestRunTicks = 8;

#ifdef MUSTER_SANITIZED
std::uint64_t HeapInUse() { return __sanitizer_get_current_allocated_bytes(); }
#else
// By this thread.
std::uint64_t HeapInUse() {
  const auto read = [](const char* name) {
    std::uint64_t bytes = 0;
    std::size_t size = sizeof bytes;
    MUSTER_CHECK(::mallctl(name, &bytes, &size, nullptr, 0) == 0);
    return bytes;
  };
  return read("thread.allocated") - read("thread.deallocated");
}
#endif

// From 0.5 to 2.5 CPUs, and from 1 to 10 GiB: some shapes run out of one first, some of the other.
Resources Shape(std::uint32_t number) {
  return {.cpu_millis = 500 * (1 + number % 5),
          .memory_bytes = static_cast<std::int64_t>(kGiB * (1 + number / 5))};
}

// Each run of kQueues * kShapes jobs has every shape in every queue.
core::NewJob Job(std::uint32_t number, std::uint32_t tasks) {
  const Resources shape = Shape((number + number / kQueues) % kShapes);
  return {.queue = fmt::format("root.q{}", number % kQueues),
          .groups = {{.count = tasks, .policy = {.resources = shape}}}};
}

core::Hello HelloOf(std::uint32_t number) {
  const std::string name = fmt::format("w{}", number);
  return {
      .profile = {.name = name,
                  .node = name,
                  .incarnation = 1,
                  .capacity = {.cpu_millis = kWorkerCpuMillis, .memory_bytes = kWorkerMemoryBytes},
                  .runs_commands = true},
      .connection = 1};
}

// Plays the engine and the workers. A worker's session is its index, plus one.
class Driver {
 public:
  explicit Driver(std::uint32_t workers) : workers_(workers) {}

  Result<> Queue(std::uint32_t tasks) {
    for (std::uint32_t first = 0; first < tasks; first += kTasksPerJob) {
      MUSTER_TRY(core_.Submit(Job(first / kTasksPerJob, std::min(kTasksPerJob, tasks - first))));
    }
    Settle();
    return {};
  }

  // Every worker reports what has started and ended, and is given more.
  void Tick() {
    ++tick_;
    core_.SetTime({.mono = MonoTime(kTick * tick_), .wall = WallTime(kTick * tick_)});
    std::vector<News> due = std::exchange(NewsIn(0), {});
    std::ranges::stable_sort(due, {}, &News::worker);
    auto news = due.begin();
    for (std::uint32_t worker = 0; worker < workers_; ++worker) {
      core::Sync sync{.sequence = tick_};
      if (tick_ == 1) sync.hello = HelloOf(worker);
      for (; news != due.end() && news->worker == worker; ++news) {
        if (news->has_ended) {
          sync.finished.push_back({.attempt = news->attempt});
        } else {
          sync.started.push_back(news->attempt);
        }
      }
      core_.OnSync(SessionId{worker + 1}, std::move(sync));
    }
    Settle();
  }

  [[nodiscard]] std::uint64_t placed() const { return placed_; }
  [[nodiscard]] std::uint64_t succeeded() const { return succeeded_; }
  [[nodiscard]] bool busy() const { return tick_ < last_end_; }

 private:
  struct News {
    std::uint32_t worker = 0;
    bool has_ended = false;
    AttemptId attempt{};
  };

  std::vector<News>& NewsIn(std::size_t ticks) { return news_[(tick_ + ticks) % kLongestRunTicks]; }

  void Settle() {
    do {
      core_.Step();
      const std::uint64_t batch = core_.batch();
      const core::Changes changes = core_.TakeChanges();
      core_.Committed(batch);
      for (const core::Orders& orders : changes.orders) Obey(orders);
      for (const core::JobChange& job : changes.jobs) {
        if (job.record.phase == core::Phase::kDone) succeeded_ += job.record.counts.succeeded;
      }
    } while (core_.TimeToNextStep() == Duration(0));
  }

  void Obey(const core::Orders& orders) {
    const auto worker = static_cast<std::uint32_t>(Number(orders.session) - 1);
    for (const core::Assignment& assignment : orders.assignments) {
      for (const core::Grant& grant : assignment.grants) {
        const std::size_t ticks = 1 + Number(grant.attempt) % kLongestRunTicks;
        NewsIn(1).push_back({.worker = worker, .attempt = grant.attempt});
        NewsIn(ticks).push_back({.worker = worker, .has_ended = true, .attempt = grant.attempt});
        last_end_ = std::max(last_end_, tick_ + ticks);
        ++placed_;
      }
    }
  }

  core::Core core_{{}, {}, {}};
  const std::uint32_t workers_;
  // What the workers will have to say in the coming ticks, in a ring.
  std::array<std::vector<News>, kLongestRunTicks> news_;
  std::uint64_t tick_ = 0;
  std::uint64_t last_end_ = 0;
  std::uint64_t placed_ = 0;
  std::uint64_t succeeded_ = 0;
};

}  // namespace

Result<std::string> MeasureCore(std::uint32_t workers, std::uint32_t tasks) {
  const std::size_t heap_before = HeapInUse();
  Driver driver(workers);
  MUSTER_TRY(driver.Queue(tasks));
  const auto backlog_bytes = static_cast<double>(HeapInUse() - heap_before);

  const Stopwatch stopwatch;
  do {
    driver.Tick();
  } while (driver.busy());
  const double seconds = stopwatch.seconds();

  if (driver.placed() != tasks || driver.succeeded() != tasks) {
    return Fail(Code::kInternal, "of {} tasks, {} were placed and {} succeeded", tasks,
                driver.placed(), driver.succeeded());
  }
  return fmt::format(
      R"("workers": {}, "tasks_per_job": {}, "placements_per_s": {:.0f}, "bytes_per_task": {:.1f})",
      workers, kTasksPerJob, tasks / seconds, backlog_bytes / tasks);
}

}  // namespace muster::bench
