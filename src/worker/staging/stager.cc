#include "worker/staging/stager.h"

#include <unistd.h>

#include <system_error>

#include "base/clock.h"
#include "base/log.h"
#include "client/outcome.h"
#include "client/sleep.h"
#include "client/wire.h"
#include "worker/staging/inputs.h"
#include "worker/staging/outputs.h"

namespace muster::staging {
namespace {

constexpr int kSignalBase = 128;  // As in a shell.
constexpr Duration kBetweenLooks = std::chrono::milliseconds(200);
constexpr std::size_t kMostJobsAwaited = 1024;

Result<TreeReader::Request> RequestOf(const client::Task& task, Staged& staged) {
  if (!task.kind->spec.has_actions()) {
    const std::string& upload = task.kind->spec.command().upload();
    MUSTER_ASSIGN(BlobId root, upload.empty() ? BlobId::Of("") : BlobId::Parse(upload));
    return TreeReader::Request{.root = std::move(root), .allows_absolute_links = true};
  }
  v1::Action& action = staged.action.emplace();
  if (!task.input || !action.ParseFromString(*task.input))
    return Fail(Code::kInvalid, "the task's input is not an action");
  MUSTER_ASSIGN(BlobId root, BlobId::Parse(action.input_root()));
  MUSTER_ASSIGN(BlobId command, BlobId::Parse(action.command()));
  return TreeReader::Request{.root = std::move(root), .command = std::move(command)};
}

// No other worker would get a blob that the server lacks.
std::unexpected<Error> Explained(Error error, const Staged& staged) {
  if (error.code != Code::kNotFound && error.code != Code::kDamaged)
    return std::unexpected(std::move(error));
  return Fail(Code::kInvalid, "{} again, and raise the server's --max-blobs if this recurs ({})",
              staged.action ? "they are no longer on the server; build"
                            : "its uploaded files are no longer on the server; submit it",
              error.message);
}

Result<> CheckReachable(const process::Identity& identity, const WorkDirectory& directory) {
  MUSTER_ASSIGN(const bool can_enter, process::CanAccess(identity, directory.path / "tasks", X_OK));
  if (can_enter) return {};
  return Fail(Code::kPermissionDenied,
              "the --run-as account cannot enter {}; give the worker a --work-dir that it can",
              directory.path.string());
}

void AddRemark(v1::Outcome& outcome, const std::string& remark) {
  if (remark.empty()) return;
  outcome.set_message(
      client::ToMessageText(outcome.message() + (outcome.message().empty() ? "" : "; ") + remark));
}

}  // namespace

bool HasFiles(const v1::TaskSpec& spec) {
  return client::HasInputs(spec) || client::HasOutputs(spec);
}

Stager::Stager(Options options, std::unique_ptr<transfer::Remote> remote,
               std::optional<WorkDirectory> fixed)
    : options_(std::move(options)),
      is_fixed_(fixed.has_value()),
      remote_(std::move(remote)),
      reader_(*remote_),
      deadline_(options_.stall),
      fetch_stage_(deadline_, options_.fetch_width + options_.most_waiting),
      bare_stage_(deadline_, options_.fetch_width),
      report_stage_(deadline_, options_.report_width) {
  if (fixed)
    site_ = std::make_shared<Site>(*std::move(fixed), options_.max_cache_bytes, options_.identity);
}

Stager::~Stager() {
  report_stage_.Close();
  fetch_stage_.Close();
  bare_stage_.Close();
}

void Stager::OnContact(const client::Contact& contact) {
  deadline_.Note(contact);
  fetch_stage_.Patrol();
  bare_stage_.Patrol();
  report_stage_.Patrol();
}

void Stager::Fetch(const client::TaskPtr& task, const client::Executor::Fetched& fetched,
                   const client::Executor::Waits& waits) {
  const auto staged = std::make_shared<Staged>();
  const auto done = [this, task, staged, fetched](const Result<>& result) {
    if (result) {
      task->fetched = staged;
      return fetched(std::nullopt);
    }
    v1::Outcome outcome;
    outcome.set_reason(v1::REASON_START_FAILED);
    if (!task->stop.stop_requested())
      Blame(result.error(), "fetch the task's inputs", "cannot fetch the task's inputs", outcome);
    fetched(std::move(outcome));
  };
  const auto work = [this, task, staged, waits](Effort& effort) {
    effort.set_on_wait(waits);
    return Prepare(*task, *staged, effort);
  };
  Stage& stage = client::HasInputs(task->kind->spec) ? fetch_stage_ : bare_stage_;
  stage.Add({.stop = task->stop.get_token(), .work = work, .done = done});
}

Result<> Stager::Prepare(const client::Task& task, Staged& staged, Effort& effort) {
  staged.fetch_began = WallNow();
  MUSTER_ASSIGN(const TreeReader::Request request, RequestOf(task, staged));
  Result<> built = Build(request, staged, effort);
  for (bool has_recovered = false; !built; built = Build(request, staged, effort)) {
    staged.directory.reset();
    if (built.error().code == Code::kNotFound && !staged.action && MayYetArrive(task.job)) {
      effort.NoteWaiting();
      SleepUnlessStopped(kBetweenLooks, effort.watch().stop);
      MUSTER_TRY(effort.Step());
    } else if (std::exchange(has_recovered, true) || !Recover(built.error(), effort)) {
      return Explained(std::move(built).error(), staged);
    }
  }
  staged.fetch_ended = WallNow();
  return {};
}

Result<> Stager::Build(const TreeReader::Request& request, Staged& staged, Effort& effort) {
  MUSTER_ASSIGN(TreeReader::Answer read, reader_.Read(request, effort));
  staged.command = std::move(read.command);
  MUSTER_ASSIGN(std::shared_ptr<Site> site, OpenSite(effort));
  MUSTER_ASSIGN(staged.directory, TaskDirectory::Create(std::move(site), effort));
  return LayOut(*remote_, claims_, read.tree, staged.action ? &staged.command : nullptr,
                *staged.directory, effort);
}

// Just after a client submits, it sends again what was evicted while it uploaded. The tasks of one
// job share the wait for that.
bool Stager::MayYetArrive(std::uint64_t job) {
  const std::scoped_lock lock(mutex_);
  if (missing_since_.size() >= kMostJobsAwaited && !missing_since_.contains(job))
    missing_since_.erase(missing_since_.begin());
  const MonoTime since = missing_since_.emplace(job, MonoNow()).first->second;
  return MonoNow() - since < options_.patience_for_uploads;
}

Result<std::shared_ptr<Site>> Stager::OpenSite(const Effort& effort) {
  const std::scoped_lock lock(opening_);
  if (site_) return site_;
  MUSTER_TRY(effort.Step());
  MUSTER_ASSIGN(WorkDirectory directory, WorkDirectory::Open(options_.base));
  if (options_.identity) {
    MUSTER_TRY(CheckReachable(*options_.identity, directory));
  }
  try {
    site_ =
        std::make_shared<Site>(std::move(directory), options_.max_cache_bytes, options_.identity);
  } catch (const std::system_error& error) {
    return Fail(Code::kInternal, "cannot start a thread: {}", error.what());
  }
  return site_;
}

// Two faults are worth a second try: a disk that the cache helps to fill, and a work directory that
// a cleaner of temporary files has taken away.
bool Stager::Recover(const Error& error, const Effort& effort) {
  if (error.code == Code::kInvalid || error.code == Code::kTimedOut || effort.is_stopped())
    return false;
  std::unique_lock lock(opening_);
  const std::shared_ptr<Site> site = site_;
  if (!site) return false;
  if (!is_fixed_ && site->directory().IsGone()) {
    site_.reset();
    return true;
  }
  lock.unlock();
  if (error.code != Code::kExhausted) return false;
  site->ClearBacklog(0, effort);
  site->cache().TrimTo(0);
  return true;
}

bool Stager::HasOutputs(const client::Task& task, const v1::Report& report) {
  return client::HasOutputs(task.kind->spec) && !report.stopped() &&
         report.outcome().reason() != v1::REASON_START_FAILED &&
         report.outcome().reason() != v1::REASON_WORKER_LOST;
}

void Stager::Report(const client::TaskPtr& task, v1::Report report,
                    const client::Executor::Deliver& deliver) {
  const v1::Outcome& ran = report.outcome();
  const WallTime now = WallNow();
  const Ending ending{
      .worker = options_.worker,
      .exit_code = ran.has_exit_code() ? ran.exit_code() : kSignalBase + ran.signal(),
      .began = std::max(now - Duration(ran.run_us()), StagedOf(*task)->fetch_ended),
      .ended = now};
  const auto shipped = std::make_shared<Shipped>();
  auto work = [this, task, ending, shipped](Effort& effort) -> Result<> {
    MUSTER_ASSIGN(*shipped, ShipOutputs(*remote_, *task, ending, effort));
    return {};
  };
  auto done = [this, task, shipped, deliver,
               amended = std::move(report)](const Result<>& result) mutable {
    v1::Outcome& outcome = *amended.mutable_outcome();
    if (result) {
      outcome.set_files(shipped->result.ToString());
      for (const BlobId& id : shipped->kept) amended.add_kept(id.ToString());
      AddRemark(outcome, shipped->remark);
    } else if (task->stop.stop_requested()) {
      amended.set_stopped(true);
    } else {
      const std::string own =
          outcome.reason() == v1::REASON_EXIT
              ? fmt::format("the command's exit code was {}", outcome.exit_code())
              : outcome.message();
      if (outcome.reason() == v1::REASON_UNSPECIFIED) outcome.set_reason(v1::REASON_EXIT);
      outcome.clear_exit_code();
      Blame(result.error(), "upload the task's outputs", kOutputsRefused, outcome);
      AddRemark(outcome, own);
    }
    deliver(std::move(amended));
  };
  report_stage_.Add(
      {.stop = task->stop.get_token(), .work = std::move(work), .done = std::move(done)});
}

// The outcome keeps its reason if the fault is the task's.
void Stager::Blame(const Error& error, std::string_view stage, std::string_view refusal,
                   v1::Outcome& outcome) const {
  const bool is_own = error.code != Code::kInvalid;
  outcome.set_message(client::ToMessageText(fmt::format(
      "{}: {}",
      is_own ? fmt::format("worker {} could not {}", options_.worker, stage) : std::string(refusal),
      error.message)));
  if (!is_own) return;
  outcome.set_reason(v1::REASON_WORKER_LOST);
  LogLine(Level::kWarning, outcome.message());
}

}  // namespace muster::staging
