#include <algorithm>
#include <cstdio>
#include <optional>
#include <string_view>
#include <vector>

#include "audience.h"
#include "base/limits.h"
#include "base/units.h"
#include "blob_load.h"
#include "core_load.h"
#include "fleet_load.h"
#include "process_load.h"
#include "ramp_load.h"
#include "scale_load.h"
#include "scratch_pool.h"
#include "tree_load.h"
#include "worker/process/runner.h"
#include "workloads.h"

namespace muster::bench {
namespace {

constexpr std::string_view kUsage =
    R"(usage: muster-bench queue|watched|jobs|latency|spawn|run|call|blob|writes [N]
       muster-bench scale WORKERS [SOAK_SECONDS]
       muster-bench core WORKERS TASKS
       muster-bench grant LEAVES
       muster-bench move TASKS
       muster-bench ramp TASKS [JOB_SIZE]
       muster-bench retire WORKERS VICTIMS
       muster-bench days DAYS

Prints one JSON line. Counts are from 1 to 100M. Data goes to TMPDIR, or to the new store
that MUSTER_BENCH_STORE names.
  queue    N no-op handler tasks, in batches of 1,000 (50,000)
  watched  the same, while 1,000 streams of events are open over HTTP (50,000)
  jobs     N jobs of one such task over 100 queues, in which 20 N others wait (50,000)
  latency  N handler tasks, one at a time (1,000)
  spawn    N runs of /bin/true on two slots (3,000)
  run      N whole processes of `muster run -- true` (100)
  call     N of a minimal gRPC client that makes one call (100)
  blob     N MiB up and down through ByteStream, plain and in zstd (1,024)
  writes   N tiny blobs, each in a Write of its own (20,000)
  scale    a server with that many workers and 2,200 times as many tasks: memory, stalls, a restart
  core     the scheduler alone, in virtual time
  grant    the cost of one grant among that many busy queues
  move     how long moving a queue of that many tasks holds up the scheduler
  ramp     how long a change of the ramp does, with that many waiting in jobs of that size (1)
  retire   how long a packed fleet takes to choose the workers that it gives up
  days     a fleet's node-hours in a day of rising and falling load, beside Agones's order)";

// How this program is told to be the worker of another of its kind.
constexpr const char* kServe = "serve-no-ops";

struct Workload {
  std::string_view name;
  std::uint32_t default_tasks;
  CommandLine worker;
  // It has one of these three.
  Result<std::string> (*measure)(Session&, std::uint32_t);
  Result<std::string> (*measure_server)(const ScratchPool&, std::uint32_t);
  Result<std::string> (*measure_client)(Client&, std::uint32_t);
};

const std::vector<Workload> kWorkloads = {
    {"queue", 50'000, {"muster-bench", kServe}, MeasureQueue},
    {"watched", 50'000, {"muster-bench", kServe}, nullptr, nullptr, MeasureWatched},
    {"jobs", 50'000, {"muster-bench", kServe}, nullptr, nullptr, MeasureJobs},
    {"latency", 1000, {"muster-bench", kServe}, MeasureLatency},
    {"spawn", 3000, {"muster", "worker", "--cpu", "2"}, MeasureSpawn},
    {"run", 100, {"muster", "worker"}, nullptr, MeasureRun},
    {"call", 100, {"muster", "worker"}, nullptr, MeasureCall},
    {"blob", 1024, {"muster-bench", kServe}, nullptr, MeasureBlob},
    {"writes", 20'000, {"muster-bench", kServe}, nullptr, MeasureWrites},
};

void PrintLine(std::string_view workload, std::uint32_t tasks, bool durable,
               std::string_view figures) {
  fmt::print(
      R"({{"peer": "muster", "version": "{}", "workload": "{}", "n": {}, "durable": {}, {}}})"
      "\n",
      MUSTER_VERSION, workload, tasks, durable, figures);
}

Result<> ReportOnCore(std::string_view workload, std::uint32_t count,
                      const Result<std::string>& figures) {
  if (!figures) return std::unexpected(figures.error());
  PrintLine(workload, count, /*durable=*/false, *figures);
  return {};
}

Result<std::string> Measure(ScratchPool& pool, const Workload& workload, std::uint32_t tasks) {
  MUSTER_ASSIGN(Client client, pool.Start(workload.worker));
  if (workload.measure_server != nullptr) return workload.measure_server(pool, tasks);
  if (workload.measure_client != nullptr) return workload.measure_client(client, tasks);
  Session session(client);
  return workload.measure(session, tasks);
}

template <typename Work>
Result<> ReportOnPool(std::string_view workload, std::uint32_t count, Work work) {
  ScratchPool pool;
  const Result<std::string> figures = work(pool);
  if (!figures) {
    fmt::print(stderr, "{}", pool.ReadLog());
    return std::unexpected(figures.error());
  }
  PrintLine(workload, count, /*durable=*/true, *figures);
  return {};
}

// Nothing if the arguments are wrong.
std::optional<Result<>> Run(std::string_view name, const std::vector<std::string_view>& arguments) {
  std::vector<std::uint32_t> counts;
  for (const std::string_view argument : arguments) {
    const std::int64_t count = ParseCount(argument).value_or(0);
    if (count < 1 || count > kMaxTasksPerJob) return std::nullopt;
    counts.push_back(static_cast<std::uint32_t>(count));
  }
  if (name == kServe) return ServeNoOps();
  if (name == "scale" && (counts.size() == 1 || counts.size() == 2)) {
    return ReportOnPool(name, counts[0], [&](ScratchPool& pool) {
      return MeasureScale(pool, {"muster-bench", kServe}, counts[0],
                          counts.size() == 2 ? counts[1] : 0);
    });
  }
  if (name == "core" && counts.size() == 2)
    return ReportOnCore(name, counts[1], MeasureCore(counts[0], counts[1]));
  if (name == "grant" && counts.size() == 1)
    return ReportOnCore(name, counts[0], MeasureGrants(counts[0]));
  if (name == "move" && counts.size() == 1)
    return ReportOnCore(name, counts[0], MeasureMove(counts[0]));
  if (name == "ramp" && (counts.size() == 1 || counts.size() == 2))
    return ReportOnCore(name, counts[0],
                        MeasureRamp(counts[0], counts.size() == 1 ? 1 : counts[1]));
  if (name == "retire" && counts.size() == 2)
    return ReportOnCore(name, counts[0], MeasureRetiring(counts[0], counts[1]));
  if (name == "days" && counts.size() == 1)
    return ReportOnCore(name, counts[0], MeasureDays(counts[0]));
  const auto workload = std::ranges::find(kWorkloads, name, &Workload::name);
  if (workload == kWorkloads.end() || counts.size() > 1) return std::nullopt;
  const std::uint32_t tasks = counts.empty() ? workload->default_tasks : counts[0];
  return ReportOnPool(name, tasks,
                      [&](ScratchPool& pool) { return Measure(pool, *workload, tasks); });
}

}  // namespace
}  // namespace muster::bench

int main(int argc, char** argv) {
  muster::process::RaiseOpenFileLimit();
  const auto done = argc < 2 ? std::nullopt : muster::bench::Run(argv[1], {argv + 2, argv + argc});
  if (!done) {
    fmt::print(stderr, "{}\n", muster::bench::kUsage);
    return 2;
  }
  if (!*done) fmt::print(stderr, "muster-bench: {}\n", done->error().message);
  return *done ? 0 : 1;
}
