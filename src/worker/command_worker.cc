#include "worker/command_worker.h"

#include <unistd.h>

#include <functional>

#include "base/log.h"
#include "client/target.h"
#include "client/wire.h"
#include "client/worker/executor.h"
#include "client/worker/fleet.h"
#include "worker/account.h"
#include "worker/launch.h"
#include "worker/shipper.h"

namespace muster::worker {
namespace {

using Cause = process::Exit::Cause;

v1::Reason ReasonFor(const process::Exit& exit) {
  switch (exit.cause) {
    case Cause::kExited: return exit.exit_code == 0 ? v1::REASON_UNSPECIFIED : v1::REASON_EXIT;
    case Cause::kSignalled: return v1::REASON_SIGNAL;
    case Cause::kTimedOut: return v1::REASON_TIMEOUT;
    case Cause::kOutOfMemory: return v1::REASON_OUT_OF_MEMORY;
    case Cause::kStartFailed: return v1::REASON_START_FAILED;
    case Cause::kStopped:
    case Cause::kNeverStarted: break;
  }
  return v1::REASON_UNSPECIFIED;
}

v1::Report ReportOf(AttemptId attempt, const process::Exit& exit) {
  v1::Report report;
  report.set_attempt(Number(attempt));
  report.set_stopped(exit.cause == Cause::kStopped || exit.cause == Cause::kNeverStarted);
  v1::Outcome& outcome = *report.mutable_outcome();
  outcome.set_reason(ReasonFor(exit));
  if (exit.exit_code) outcome.set_exit_code(*exit.exit_code);
  outcome.set_signal(exit.signal);
  outcome.set_message(client::ToMessageText(exit.message));
  outcome.set_run_us(exit.ran.count());
  outcome.set_peak_memory_bytes(exit.peak_memory);
  return report;
}

// What every command of a worker has in common.
struct Surroundings {
  Environment environment;
  std::optional<process::Identity> identity;
};

Result<Surroundings> SurroundingsOf(const WorkerOptions& options, const std::string& run_as) {
  Environment environment =
      InheritedEnvironment(environ, client::KnownTokens(options.endpoint), options);
  if (run_as.empty()) return Surroundings{.environment = std::move(environment)};
  MUSTER_ASSIGN(Account account, AccountToRunAs(run_as));
  environment["HOME"] = account.home;
  environment["USER"] = environment["LOGNAME"] = account.name;
  // These name places of root's, which programs would prefer to the new home.
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return name == "XDG_RUNTIME_DIR" || (name.starts_with("XDG_") && name.ends_with("_HOME"));
  });
  return Surroundings{.environment = std::move(environment),
                      .identity = std::move(account.identity)};
}

class CommandExecutor final : public client::Executor {
 public:
  CommandExecutor(const WorkerOptions& options, std::unique_ptr<process::Runner> runner,
                  Surroundings surroundings, bool takes_users)
      : runner_(std::move(runner)),
        surroundings_(std::move(surroundings)),
        takes_users_(takes_users),
        offers_gpus_(options.gpus > 0U),
        shipper_(options.endpoint, options.report_width) {}

  void Describe(v1::Hello& hello) const override {
    hello.set_runs_commands(true);
    hello.set_takes_users(takes_users_);
    hello.set_memory_enforcement(std::string(runner_->MemoryEnforcement()));
  }

  [[nodiscard]] bool NeedsFetch() const override { return true; }
  void Fetch(client::Task& task) override {
    process::Launch launch = PrepareLaunch(task, surroundings_.environment, offers_gpus_);
    launch.identity = surroundings_.identity;
    task.fetched = std::move(launch);
  }

  std::optional<v1::Report> Run(const client::TaskPtr& task, const Deliver& deliver) override {
    Shipper::ShipmentPtr shipment;  // A task that prints nothing has none.
    const auto on_output = [&](process::Stream stream, std::string_view data) {
      if (!shipment) shipment = shipper_.Open(task);
      shipper_.Append(shipment, stream, data);
    };
    const process::Exit exit = runner_->Run(std::any_cast<const process::Launch&>(task->fetched),
                                            {.on_output = on_output,
                                             .stop = task->stop.get_token(),
                                             .kill = task->abandon.get_token()});
    v1::Report report = ReportOf(task->attempt, exit);
    if (!shipment) return report;
    shipper_.Close(shipment, std::move(report), deliver);
    return std::nullopt;
  }

 private:
  const std::unique_ptr<process::Runner> runner_;
  const Surroundings surroundings_;
  const bool takes_users_;
  const bool offers_gpus_;
  Shipper shipper_;
};

Result<std::unique_ptr<Worker>> Make(CommandOptions commands, const WorkerOptions& options,
                                     const v1::WorkerTemplate& made_from) {
  if (commands.run_as.empty()) commands.run_as = made_from.run_as();
  commands.trust_users |= made_from.trust_users();
  MUSTER_ASSIGN(Surroundings surroundings, SurroundingsOf(options, commands.run_as));
  MUSTER_ASSIGN(auto runner, process::Runner::Create({.use_cgroups = commands.use_cgroups}));
  if (runner->MemoryEnforcement().empty()) {
    Log("worker {} cannot enforce --mem here: it has no delegated cgroup, and cannot read /proc",
        options.name);
  }
  const bool takes_users = commands.trust_users || surroundings.identity;
  return client::MakeWorker(
      options, std::make_unique<CommandExecutor>(options, std::move(runner),
                                                 std::move(surroundings), takes_users));
}

}  // namespace

Result<std::unique_ptr<Worker>> MakeCommandWorker(WorkerOptions options,
                                                  const CommandOptions& commands) {
  return client::MakeFromTemplate(std::move(options), std::bind_front(Make, commands));
}

}  // namespace muster::worker
