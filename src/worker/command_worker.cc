#include "worker/command_worker.h"

#include <unistd.h>

#include <functional>
#include <mutex>

#include "base/log.h"
#include "client/target.h"
#include "client/wire.h"
#include "client/worker/executor.h"
#include "client/worker/fleet.h"
#include "worker/account.h"
#include "worker/launch.h"
#include "worker/sandbox/sandbox.h"
#include "worker/shipper.h"
#include "worker/staging/stager.h"

namespace muster::worker {
namespace {

using Cause = process::Exit::Cause;

constexpr std::size_t kMostQuotedBytes = 512;  // Of bubblewrap's complaint.
constexpr unsigned kMostWaitingFetches = 64;   // Each has a thread.

v1::Reason ReasonFor(const process::Exit& exit) {
  switch (exit.cause) {
    case Cause::kExited: return exit.exit_code == 0 ? v1::REASON_UNSPECIFIED : v1::REASON_EXIT;
    case Cause::kSignalled: return v1::REASON_SIGNAL;
    case Cause::kTimedOut: return v1::REASON_TIMEOUT;
    case Cause::kOutOfMemory: return v1::REASON_OUT_OF_MEMORY;
    case Cause::kStartFailed: return v1::REASON_START_FAILED;
    case Cause::kNoSandbox: return v1::REASON_WORKER_LOST;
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
  std::optional<Sandbox> sandbox;
  std::optional<staging::WorkDirectory> work_directory;  // Only a sandbox needs it from the start.
};

Result<Surroundings> SurroundingsOf(const WorkerOptions& options, const CommandOptions& commands) {
  const std::string& run_as = commands.run_as;
  Environment environment =
      InheritedEnvironment(environ, client::KnownTokens(options.endpoint), options);
  for (const std::string& name : commands.secret_variables) environment.erase(name);
  if (run_as.empty()) return Surroundings{.environment = std::move(environment)};
  MUSTER_ASSIGN(Account account, AccountToRunAs(run_as));
  MUSTER_TRY(CheckCannotReadKey(account, client::ClientKeyOf(options.endpoint)));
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

Result<> AddSandbox(const CommandOptions& commands, process::Runner& runner,
                    Surroundings& surroundings) {
  MUSTER_ASSIGN(surroundings.work_directory, staging::WorkDirectory::Open(commands.work_directory));
  const std::filesystem::path& own = surroundings.work_directory->path;
  std::vector<std::filesystem::path> hidden = commands.secrets;
  hidden.insert(hidden.end(), {HomeDirectory(), own.parent_path()});
  MUSTER_ASSIGN(surroundings.sandbox, Sandbox::Create({.mounts = commands.sandbox_mounts,
                                                       .hidden = std::move(hidden),
                                                       .work_directory = own,
                                                       .identity = surroundings.identity},
                                                      runner));
  surroundings.identity = surroundings.sandbox->identity();
  surroundings.sandbox->Adjust(surroundings.environment);
  return {};
}

// A task's streams and its files travel side by side, and each brings a part of its report.
class JointReport {
 public:
  explicit JointReport(client::Executor::Deliver deliver) : deliver_(std::move(deliver)) {}

  void AddStreams(v1::Report report) { Add(streams_, std::move(report)); }
  void AddFiles(v1::Report report) { Add(files_, std::move(report)); }

 private:
  void Add(std::optional<v1::Report>& part, v1::Report report) {
    {
      const std::scoped_lock lock(mutex_);
      part = std::move(report);
      if (!streams_ || !files_) return;
    }
    if (streams_->outcome().reason() == v1::REASON_WORKER_LOST)
      return deliver_(*std::move(streams_));
    v1::Outcome& outcome = *files_->mutable_outcome();
    outcome.set_stdout_digest(streams_->outcome().stdout_digest());
    outcome.set_stderr_digest(streams_->outcome().stderr_digest());
    if (outcome.message().empty()) outcome.set_message(streams_->outcome().message());
    deliver_(*std::move(files_));
  }

  const client::Executor::Deliver deliver_;
  std::mutex mutex_;
  std::optional<v1::Report> streams_;
  std::optional<v1::Report> files_;
};

class CommandExecutor final : public client::Executor {
 public:
  CommandExecutor(const WorkerOptions& options, const CommandOptions& commands,
                  std::unique_ptr<process::Runner> runner, Surroundings surroundings)
      : name_(options.name),
        runner_(std::move(runner)),
        surroundings_(std::move(surroundings)),
        takes_users_(commands.trust_users || surroundings_.identity || surroundings_.sandbox),
        offers_gpus_(options.gpus > 0U),
        stager_({.worker = options.name,
                 .base = commands.work_directory,
                 .max_cache_bytes = commands.max_cache_bytes,
                 .stall = commands.stall,
                 .fetch_width = options.fetch_width,
                 .most_waiting = kMostWaitingFetches,
                 .report_width = options.report_width,
                 .identity = surroundings_.identity},
                transfer::Remote::Open(options.endpoint), std::move(surroundings_.work_directory)),
        shipper_(options, commands.stall) {}

  void Describe(v1::Hello& hello) const override {
    hello.set_runs_commands(true);
    hello.set_takes_users(takes_users_);
    hello.set_memory_enforcement(std::string(runner_->MemoryEnforcement()));
    if (surroundings_.sandbox) (*hello.mutable_labels())["sandbox"] = "true";
  }

  [[nodiscard]] bool NeedsFetch(const v1::TaskSpec& spec) const override {
    return surroundings_.sandbox || staging::HasFiles(spec);
  }
  void Fetch(const client::TaskPtr& task, const Fetched& fetched, const Waits& waits) override {
    stager_.Fetch(task, fetched, waits);
  }
  void OnContact(const client::Contact& contact) override {
    stager_.OnContact(contact);
    shipper_.OnContact(contact);
  }

  std::optional<v1::Report> Run(const client::TaskPtr& task, const Deliver& deliver) override {
    Shipper::ShipmentPtr shipment;  // A task that prints nothing has none.
    std::string first_words;
    const auto on_output = [&](process::Stream stream, std::string_view data) {
      if (!shipment) shipment = shipper_.Open(task);
      shipper_.Append(shipment, stream, data);
      if (surroundings_.sandbox)
        first_words += data.substr(0, kMostQuotedBytes - first_words.size());
    };
    process::Exit exit = runner_->Run(LaunchOf(*task), {.on_output = on_output,
                                                        .stop = task->stop.get_token(),
                                                        .kill = task->abandon.get_token()});
    if (exit.cause == Cause::kNoSandbox) {
      exit.message = fmt::format(
          "worker {} could not build the task's sandbox: {}", name_,
          first_words.empty() ? exit.message : first_words.substr(0, first_words.find('\n')));
      LogLine(Level::kWarning, exit.message);
    }
    v1::Report report = ReportOf(task->attempt, exit);
    const bool has_files = staging::Stager::HasOutputs(*task, report);
    if (!shipment && !has_files) return report;
    if (!has_files) {
      shipper_.Close(shipment, std::move(report), deliver);
    } else if (!shipment) {
      stager_.Report(task, std::move(report), deliver);
    } else {
      const auto joint = std::make_shared<JointReport>(deliver);
      shipper_.Close(shipment, report, std::bind_front(&JointReport::AddStreams, joint));
      stager_.Report(task, std::move(report), std::bind_front(&JointReport::AddFiles, joint));
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] process::Launch LaunchOf(const client::Task& task) const {
    const v1::TaskSpec& spec = task.kind->spec;
    const staging::Staged* staged = staging::StagedOf(task);
    const bool has_files = staging::HasFiles(spec);
    const std::string directory = staged == nullptr ? "" : staged->directory->path();
    process::Launch launch = spec.has_actions()
                                 ? PrepareAction(task, *staged->action, staged->command,
                                                 surroundings_.environment, offers_gpus_, directory)
                                 : PrepareLaunch(task, surroundings_.environment, offers_gpus_,
                                                 has_files ? directory : "");
    launch.identity = surroundings_.identity;
    if (!surroundings_.sandbox) return launch;
    const bool asks_network =
        spec.has_actions() ? staged->action->network() : spec.command().network();
    surroundings_.sandbox->Wrap(launch,
                                {.directory = directory,
                                 .staged = has_files,
                                 .network = asks_network || !task.kind->gang.peers().empty(),
                                 .gpus = !task.cards.empty()});
    return launch;
  }

  const std::string name_;
  const std::unique_ptr<process::Runner> runner_;
  Surroundings surroundings_;
  const bool takes_users_;
  const bool offers_gpus_;
  staging::Stager stager_;
  Shipper shipper_;  // Destroyed first, since a report that it delivers may begin a fetch.
};

Result<std::unique_ptr<Worker>> Make(CommandOptions commands, const WorkerOptions& options,
                                     const v1::WorkerTemplate& made_from) {
  if (commands.run_as.empty()) commands.run_as = made_from.run_as();
  commands.trust_users |= made_from.trust_users();
  commands.secrets.emplace_back(client::ClientKeyOf(options.endpoint));
  MUSTER_ASSIGN(Surroundings surroundings, SurroundingsOf(options, commands));
  MUSTER_ASSIGN(auto runner, process::Runner::Create({.use_cgroups = commands.use_cgroups}));
  if (runner->MemoryEnforcement().empty()) {
    Warn("worker {} cannot enforce --mem here: it has no delegated cgroup, and cannot read /proc",
         options.name);
  }
  if (commands.sandbox || made_from.sandbox()) {
    MUSTER_TRY(AddSandbox(commands, *runner, surroundings));
  }
  return client::MakeWorker(options,
                            std::make_unique<CommandExecutor>(options, commands, std::move(runner),
                                                              std::move(surroundings)));
}

}  // namespace

Result<std::unique_ptr<Worker>> MakeCommandWorker(WorkerOptions options,
                                                  const CommandOptions& commands) {
  return client::MakeFromTemplate(std::move(options), std::bind_front(Make, commands));
}

}  // namespace muster::worker
