#include "workloads.h"

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "muster/handlers.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

constexpr const char* kHandler = "noop";
constexpr std::string_view kAnswer = "ok";
constexpr std::size_t kPayloadBytes = 100;
constexpr std::uint32_t kBatchTasks = 1000;
constexpr std::uint32_t kWarmUpCalls = 50;
constexpr std::uint32_t kJobQueues = 100;
constexpr std::uint32_t kOthersPerJob = 20;
constexpr std::uint32_t kJobsPerSession = 50'000;

// Random, since the store compresses some of what it writes.
std::string Payload() {
  thread_local std::mt19937_64 random;
  std::array<std::uint64_t, (kPayloadBytes / sizeof(std::uint64_t)) + 1> words{};
  std::ranges::generate(words, std::ref(random));
  return {reinterpret_cast<const char*>(words.data()), kPayloadBytes};
}

std::expected<std::string, std::string> NoOp(const HandlerCall& call) {
  if (call.payload.size() != kPayloadBytes) return std::unexpected("the payload is not whole");
  return std::string(kAnswer);
}

Result<> Verify(const Result<std::string>& value, std::string_view expected) {
  if (!value) return std::unexpected(value.error());
  if (*value != expected) return Fail(Code::kInternal, "a task returned \"{}\"", *value);
  return {};
}

// Waits for every job of the session, and stops the clock once each task is seen to be right.
Result<std::string> Throughput(Session& session, const Stopwatch& stopwatch, std::uint32_t tasks,
                               std::string_view expected) {
  std::size_t verified = 0;
  while (session.pending() > 0) {
    MUSTER_ASSIGN(const Ticket ticket, session.AwaitAny());
    MUSTER_ASSIGN(JobResults results, session.Await(ticket));
    for (v1::TaskResult& task : results.tasks) {
      MUSTER_TRY(Verify(ValueOf(std::move(task)), expected));
      ++verified;
    }
  }
  if (verified != tasks) return Fail(Code::kInternal, "{} of {} verified", verified, tasks);
  return fmt::format(R"("tasks_per_s": {:.2f})", tasks / stopwatch.seconds());
}

// A job for each task, dealt over the queues, in batches as `queue` sends them.
Result<> SubmitSingly(Session& session, const char* handler, std::uint32_t tasks) {
  for (std::uint32_t sent = 0; sent < tasks; sent += kBatchTasks) {
    std::vector<v1::SubmitRequest> jobs(std::min(kBatchTasks, tasks - sent));
    for (std::uint32_t number = sent; v1::SubmitRequest & job : jobs) {
      job.set_queue(fmt::format("q{}", number++ % kJobQueues));
      job.mutable_spec()->set_handler(handler);
      job.add_inputs(Payload());
    }
    MUSTER_ASSIGN(const std::vector<Ticket> tickets, session.SubmitAll(std::move(jobs)));
    for (const Ticket ticket : tickets) MUSTER_TRY(session.Accepted(ticket));
  }
  return {};
}

// By nearest rank.
double Percentile(const std::vector<double>& sorted, std::size_t percent) {
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

}  // namespace

Result<std::string> MeasureQueue(Session& session, std::uint32_t tasks) {
  const Stopwatch stopwatch;
  for (std::uint32_t sent = 0; sent < tasks; sent += kBatchTasks) {
    std::vector<std::string> batch(std::min(kBatchTasks, tasks - sent));
    std::ranges::generate(batch, Payload);
    MUSTER_ASSIGN(const Ticket ticket, session.Submit(kHandler, std::move(batch)));
    // The peers' producers also wait for one batch to be durable before they send the next.
    MUSTER_TRY(session.Accepted(ticket));
  }
  return Throughput(session, stopwatch, tasks, kAnswer);
}

Result<std::string> MeasureJobs(Client& client, std::uint32_t tasks) {
  const std::uint32_t others = kOthersPerJob * tasks;
  // In sessions of their own, which follow them no further.
  for (std::uint32_t sent = 0; sent < others; sent += kJobsPerSession) {
    Session session(client);
    MUSTER_TRY(SubmitSingly(session, "unserved", std::min(kJobsPerSession, others - sent)));
  }
  // A read makes the store finish with those.
  MUSTER_TRY(client.GetUsage({}));
  Session session(client);
  const Stopwatch stopwatch;
  MUSTER_TRY(SubmitSingly(session, kHandler, tasks));
  MUSTER_ASSIGN(const std::string figures, Throughput(session, stopwatch, tasks, kAnswer));
  return fmt::format(R"({}, "queues": {}, "others_waiting": {})", figures, kJobQueues, others);
}

Result<std::string> MeasureLatency(Session& session, std::uint32_t tasks) {
  std::vector<double> millis;
  for (std::uint32_t call = 0; call < kWarmUpCalls + tasks; ++call) {
    const Stopwatch stopwatch;
    const Result<std::string> value = session.Call(kHandler, Payload());
    if (call >= kWarmUpCalls) millis.push_back(stopwatch.seconds() * 1000);
    MUSTER_TRY(Verify(value, kAnswer));
  }
  std::ranges::sort(millis);
  return fmt::format(R"("p50_ms": {:.4f}, "p99_ms": {:.4f})", Percentile(millis, 50),
                     Percentile(millis, 99));
}

Result<std::string> MeasureSpawn(Session& session, std::uint32_t tasks) {
  v1::SubmitRequest job;
  job.mutable_spec()->mutable_command()->add_argv("/bin/true");
  job.set_count(tasks);
  const Stopwatch stopwatch;
  MUSTER_TRY(session.Submit(std::move(job)));
  return Throughput(session, stopwatch, tasks, "");
}

Result<> CallNoOp(Session& session) { return Verify(session.Call(kHandler, Payload()), kAnswer); }

Result<> ServeNoOps() {
  MUSTER_ASSIGN(const auto worker, MakeHandlerWorker({}, {{kHandler, NoOp}}));
  return worker->Run();
}

}  // namespace muster::bench
