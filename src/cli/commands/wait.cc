#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "cli/alarm.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/job_view.h"
#include "cli/formats/values.h"
#include "cli/queries.h"
#include "cli/signals.h"
#include "cli/watch.h"

namespace muster::cli {
namespace {

// How long after the timeout a server may take over its last answer.
constexpr Duration kLastAnswer = std::chrono::seconds(2);

struct WaitArguments {
  std::string job;
  std::optional<Duration> timeout;
};

Result<int> Wait(const Context& context, const WaitArguments& arguments) {
  Spectator spectator;
  const Duration timeout = arguments.timeout.value_or(kMaxDuration);
  std::stop_source give_up;
  std::jthread alarm =
      SetAlarm(timeout + kLastAnswer, [&](const std::stop_token&) { give_up.request_stop(); });
  Client client = ConnectToWatch(context, give_up.get_token());
  const Result<v1::Job> job = WatchJob(client, spectator, arguments.job, MonoNow() + timeout);
  if (!job && give_up.stop_requested()) {
    return Fail(Code::kTimedOut, "timed out waiting, while the server was away");
  }
  if (!job) return std::unexpected(job.error());
  if (job->counts().waiting() + job->counts().queued() > 0) {
    Remark("timed out waiting; `muster why {}` says what holds it up", job->id());
  } else if (!HasEnded(job->state())) {
    Remark("timed out waiting");
  }
  // A summary of many failures may outlast the timeout, which is only for the job.
  alarm.request_stop();
  return Summarize(context, client, *job);
}

}  // namespace

Command WaitCommand() {
  Command command{.name = "wait",
                  .summary = "Show a job's progress until it ends; exit 0 if every task succeeded",
                  .examples = R"(muster wait sweep
muster wait 12 --timeout 30m && ./publish.sh)"};
  WaitArguments& arguments = command.Runs(Wait);
  command.Argument("JOB", kJobHelp, Into(arguments.job, ParseName));
  command.Option("--timeout", "D", "Stop waiting after this long, and exit 1; the job goes on",
                 Into(arguments.timeout, ParseDuration));
  return command;
}

}  // namespace muster::cli
