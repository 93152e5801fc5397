#include <functional>

#include "base/units.h"
#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

using v1::RetryRequest;

Result<int> Retry(const Context& context, const RetryRequest& request) {
  MUSTER_ASSIGN(const v1::RetryResponse response, Connect(context).Retry(request));
  for (const std::string& warning : response.warnings()) Remark("warning: {}", warning);
  return context.Answer(
      Json::Object({{"id", response.job()},
                    {"retried", response.retried()},
                    {"warnings", Json::Array(response.warnings(), std::identity())}}),
      fmt::format("job {}: {} will run again", response.job(),
                  Counted(response.retried(), "task")));
}

}  // namespace

Command RetryCommand() {
  Command command{.name = "retry",
                  .summary = "Run a job's failed or cancelled tasks again, keeping their history",
                  .examples = R"(muster retry sweep --failed
muster retry sweep --failed --mem 4G --time 20m
muster retry sweep --failed --cancelled)"};
  RetryRequest& request = command.Runs(Retry);
  command.Argument("JOB", kJobHelp, Into(*request.mutable_job(), ParseName));
  command.Switch("--failed", "The tasks that failed", [&] { request.set_failed(true); });
  command.Switch("--cancelled", "The tasks that were cancelled",
                 [&] { request.set_cancelled(true); });
  command.Option("--cpu", "N", "CPUs for each task from now on",
                 Into(request, &RetryRequest::set_cpu_millis, ParseTaskCpu));
  command.Option("--mem", "BYTES", "Memory for each task from now on",
                 Into(request, &RetryRequest::set_memory_bytes, ParseTaskMemory));
  command.Option("--gpu", "N", "GPUs for each task from now on",
                 Into(request, &RetryRequest::set_gpu_millis, ParseGpuMillis));
  command.Option("--resource", "NAME=N", "Another resource from now on; repeatable",
                 IntoMap(*request.mutable_named(), ParseResource));
  command.Option("--time", "D", "The time limit from now on",
                 Into(request, &RetryRequest::set_time_limit_ms, ParsePositiveMillis));
  command.checks.emplace_back([&]() -> Result<> {
    if (request.failed() || request.cancelled()) return {};
    return Fail(Code::kInvalid, "say which tasks: --failed, --cancelled or both");
  });
  return command;
}

}  // namespace muster::cli
