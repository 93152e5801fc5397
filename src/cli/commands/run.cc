#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "cli/alarm.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/files/fetch.h"
#include "cli/formats/job_view.h"
#include "cli/formats/task_view.h"
#include "cli/job_file.h"
#include "cli/output.h"
#include "cli/queries.h"
#include "cli/signals.h"
#include "cli/watch.h"
#include "client/outcome.h"

namespace muster::cli {
namespace {

constexpr Duration kQuietWait = std::chrono::seconds(3);

void CancelJob(Client client, std::uint64_t job) {
  v1::CancelRequest request;
  request.set_job(std::to_string(job));
  const Result<v1::CancelResponse> cancelled = client.Cancel(request);
  if (!cancelled) Remark("cannot cancel job {}: {}", job, cancelled.error().message);
}

// The first stop signal cancels the job, as soon as there is one. The second leaves at once.
class CancelOnSignal {
 public:
  explicit CancelOnSignal(Client client)
      : client_(std::move(client)), watcher_([this](int signal, int) { OnSignal(signal); }) {}

  void SetJob(std::uint64_t job) {
    const std::scoped_lock lock(mutex_);
    job_ = job;
    CancelIfDue();
  }

  [[nodiscard]] std::optional<int> signal() const {
    const std::scoped_lock lock(mutex_);
    return signal_;
  }

  // For the moving of files, which the first signal ends.
  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

 private:
  void OnSignal(int signal) {
    const std::scoped_lock lock(mutex_);
    if (signal_) {
      Remark("leaving; `muster jobs` shows whether the job has ended");
      LeaveFor(signal);
    }
    Remark("cancelling; a second Ctrl-C leaves at once");
    signal_ = signal;
    stop_.request_stop();
    CancelIfDue();
  }

  // On a thread of its own: the server may be away, and the next signal must not wait for it.
  void CancelIfDue() {
    if (job_ && signal_) std::thread(CancelJob, client_, *job_).detach();
  }

  Client client_;
  mutable std::mutex mutex_;
  std::optional<std::uint64_t> job_;
  std::optional<int> signal_;
  std::stop_source stop_;
  SignalWatcher watcher_;
};

// Silence could mean a quiet command or no worker at all, so the user is told which.
std::jthread RemarkIfStillWaiting(const Context& context, std::uint64_t id, const JobFlags& flags) {
  const bool is_held = !flags.job.after().empty() || flags.job.delay_ms() > 0;
  const bool at_once = is_held && StderrIsTerminal();
  return SetAlarm(at_once ? Duration::zero() : kQuietWait,
                  [&context, id](const std::stop_token& stop) {
                    Client client({.endpoint = context.endpoint, .stop = stop});
                    const Result<v1::Job> job = GetJob(client, std::to_string(id));
                    const std::string wait = job ? DescribeWait(*job, WallNow()) : "";
                    if (!wait.empty()) Remark("job {} {}", id, wait);
                  });
}

// Prints what the job produces, and returns it once it has ended.
Result<v1::Job> Follow(const Context& context, Client& client, std::uint64_t id,
                       const JobFlags& flags) {
  const bool is_handler = !flags.handler.empty();
  const std::jthread remark = RemarkIfStillWaiting(context, id, flags);
  v1::Job job;
  // A repeated key can name a job that is no gang, whatever the flags say.
  if (flags.gang) {
    MUSTER_ASSIGN(job, GetJob(client, std::to_string(id)));
  }
  if (!is_handler) {
    v1::ReadLogsRequest request;
    request.set_job(std::to_string(id));
    request.set_follow(true);
    request.set_attempt(1);
    MUSTER_TRY(job.has_gang() ? PrintGangLogs(context, client, job, request)
                              : PrintLogs(context, client, request));
  }
  while (!HasEnded(job.state())) {
    MUSTER_ASSIGN(job, GetJob(client, std::to_string(id), std::chrono::minutes(1)));
  }
  if (is_handler && !context.json) MUSTER_TRY(PrintResults(client, job));
  return job;
}

// That of the member that failed first. The others were stopped, or failed for want of it.
Result<int> ExitCodeOfGang(Client& client, const v1::Job& job) {
  if (job.state() == v1::TASK_STATE_CANCELLED) return ExitCodeForSignal(SIGINT);
  MUSTER_ASSIGN(const std::vector<FailureGroup> groups, CountFailures(client, job));
  return groups.empty() ? kExitDone : ExitCodeOf(groups.front().sample);
}

Result<int> Conclude(const Context& context, Client& client, const v1::Job& job) {
  const bool succeeded = job.state() == v1::TASK_STATE_SUCCEEDED;
  if (succeeded && !context.json) return kExitDone;
  if (job.tasks() > 1) {
    if (context.json) MUSTER_TRY(PrintTasks(context, client, job.id(), {}, /*csv=*/false));
    MUSTER_ASSIGN(const int code, Summarize(context, client, job));
    return job.has_gang() ? ExitCodeOfGang(client, job) : code;
  }
  MUSTER_ASSIGN(const v1::Task task, GetTask(client, job.id(), job.first_task()));
  if (context.json) MUSTER_TRY(Print(TaskJson(task).Add("job", job.id()).Line()));
  // A command that chose its exit code has spoken for itself.
  const v1::Outcome& outcome = task.outcome();
  const bool exited = outcome.reason() == v1::REASON_EXIT && outcome.has_exit_code();
  if (!succeeded && !exited) {
    Remark("job {}: {}", job.id(), DescribeEnd(task.state(), outcome));
  }
  return ExitCodeOf(task);
}

Result<int> Run(const Context& context, const JobFlags& flags) {
  Client client = ConnectToWatch(context);
  CancelOnSignal canceller(client);
  Courier courier(context, Courier::Patience::kForever, canceller.stop());
  Result<v1::SubmitResponse> submitted = SubmitJob(client, courier, flags);
  if (!submitted && submitted.error().code == Code::kCancelled && canceller.signal())
    return ExitCodeForSignal(*canceller.signal());
  MUSTER_ASSIGN(const v1::SubmitResponse accepted, std::move(submitted));
  canceller.SetJob(accepted.job());

  const Result<v1::Job> job = Follow(context, client, accepted.job(), flags);
  if (!job) {
    // As a local command would die of SIGPIPE.
    if (IsClosedPipe(job.error())) CancelJob(client, accepted.job());
    return std::unexpected(job.error());
  }
  MUSTER_ASSIGN(const int code, Conclude(context, client, *job));
  const std::optional<int> signal = canceller.signal();
  if (signal && job->state() == v1::TASK_STATE_CANCELLED) return ExitCodeForSignal(*signal);
  if (flags.command.fetch().empty()) return code;
  const int last = FetchAfterWaiting(context, client, *job, code, kExitOwnError, canceller.stop());
  return last != code && canceller.signal() ? ExitCodeForSignal(*canceller.signal()) : last;
}

}  // namespace

Command RunCommand() {
  Command command{.name = "run",
                  .summary = "Run a command, with its live output and its exit code",
                  .examples = R"(muster run -- make test
muster run --cpu 4 --mem 8G --time 1h -- ./simulate --seed 7
muster run --env HOME --env MODE=fast -- sh -c 'echo $MODE on $MUSTER_WORKER'
muster run --upload . --fetch junit.xml -- make test     needs no shared file system
muster run --each-line files.txt -- sha256sum {line}     output comes in the file's order
muster run --gang 4 --gpu 1 -- ./train.sh                each line is labelled by rank
muster run --handler factorize --payload 1001            prints the handler's result)",
                  .exit_code_on_error = kExitOwnError};
  DeclareJobFlagsAndFile(command, command.Runs(Run));
  return command;
}

}  // namespace muster::cli
