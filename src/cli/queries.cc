#include "cli/queries.h"

#include <utility>

#include "base/limits.h"
#include "cli/console.h"

namespace muster::cli {
namespace {

constexpr std::size_t kTailBytes = 1 * kKiB;

ClientOptions OptionsFor(const Context& context) {
  return {
      .endpoint = context.endpoint,
      .on_server_lost = [](const Error& error) { Remark("{}; waiting for it", error.message); },
      .on_server_back = [] { Remark("the server is back"); },
  };
}

Result<std::string> StderrTail(Client& client, std::uint64_t job, std::uint64_t task) {
  v1::ReadLogsRequest request;
  request.set_job(std::to_string(job));
  request.set_task(task);
  request.set_stream(v1::OUTPUT_STREAM_STDERR);
  request.set_tail_bytes(kTailBytes);
  std::string tail;
  MUSTER_TRY(client.ReadLogs(request, [&](const v1::LogChunk& chunk) -> Result<> {
    tail += chunk.data();
    return {};
  }));
  return tail;
}

// To close the last channel would wait for gRPC's threads to end, which the exit does sooner.
Client KeptOpen(Client client) {
  static const Client kFirst = client;
  return client;
}

}  // namespace

Client Connect(const Context& context) { return KeptOpen(Client(OptionsFor(context))); }

Client ConnectToWatch(const Context& context, std::stop_token stop) {
  ClientOptions options = OptionsFor(context);
  options.patience = ClientOptions::kForever;
  options.stop = std::move(stop);
  return KeptOpen(Client(std::move(options)));
}

Result<v1::Job> GetJob(Client& client, const std::string& job, Duration wait) {
  v1::GetJobRequest request;
  request.set_job(job);
  request.set_wait_ms(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
  return client.GetJob(request);
}

Result<v1::Task> GetTask(Client& client, std::uint64_t job, std::uint64_t task) {
  v1::ListTasksRequest request;
  request.set_job(std::to_string(job));
  request.set_from_task(task);
  request.set_limit(1);
  MUSTER_ASSIGN(const v1::ListTasksResponse page, client.ListTasks(request));
  if (page.tasks().empty() || page.tasks(0).task() != task) {
    return Fail(Code::kNotFound, "job {} has no task {}", job, task);
  }
  return page.tasks(0);
}

Result<> ForEachTaskPage(Client& client, std::uint64_t job,
                         const std::vector<v1::TaskState>& states,
                         const std::function<Result<>(const TaskPage&)>& on_page) {
  v1::ListTasksRequest request;
  request.set_job(std::to_string(job));
  for (const v1::TaskState state : states) request.add_states(state);
  while (true) {
    MUSTER_ASSIGN(const v1::ListTasksResponse page, client.ListTasks(request));
    MUSTER_TRY(on_page(page.tasks()));
    if (!page.has_next_task()) return {};
    request.set_from_task(page.next_task());
  }
}

Result<std::vector<FailureGroup>> CountFailures(Client& client, const v1::Job& job) {
  if (job.counts().failed() == 0) return {};
  Failures failures;
  MUSTER_TRY(ForEachTaskPage(client, job.id(), {v1::TASK_STATE_FAILED},
                             [&](const TaskPage& page) -> Result<> {
                               for (const v1::Task& task : page) failures.Add(task);
                               return {};
                             }));
  return failures.Groups();
}

Result<std::vector<FailureGroup>> GroupFailures(Client& client, const v1::Job& job) {
  MUSTER_ASSIGN(std::vector<FailureGroup> groups, CountFailures(client, job));
  for (FailureGroup& group : groups) {
    if (group.sample.outcome().stderr_digest().empty()) continue;
    // Output that is lost or damaged should not hide the counts.
    const Result<std::string> tail = StderrTail(client, job.id(), group.sample.task());
    group.stderr_tail = tail ? *tail : fmt::format("({})", tail.error().message);
  }
  return groups;
}

}  // namespace muster::cli
