#include "cli/files/fetch.h"

#include <algorithm>
#include <filesystem>

#include "base/units.h"
#include "base/words.h"
#include "blobs/tree.h"
#include "cli/console.h"
#include "cli/files/courier.h"
#include "cli/formats/job_view.h"
#include "cli/queries.h"
#include "client/glob.h"
#include "client/text.h"
#include "worker/transfer/unpack.h"

namespace muster::cli {
namespace {

using blobs::BlobId;
using transfer::Entries;
using transfer::Remote;
using transfer::Watch;

Result<re::Command> CommandOf(Remote& remote, const v1::Action& action, const Watch& watch) {
  MUSTER_ASSIGN(const BlobId id, BlobId::Parse(action.command()));
  MUSTER_ASSIGN(const std::string bytes, transfer::Download(remote, id, watch));
  re::Command command;
  if (command.ParseFromString(bytes)) return command;
  return Fail(Code::kDamaged, "its action's command cannot be read");
}

bool Declares(const re::Command& command, const std::string& path) {
  return std::ranges::count(command.output_paths(), path) > 0 ||
         std::ranges::count(command.output_files(), path) > 0 ||
         std::ranges::count(command.output_directories(), path) > 0;
}

std::string WithCure(const Error& error) {
  if (error.code == Code::kNotFound) {
    return "its files are no longer on the server, which evicts those unused for longest; run it "
           "again, and fetch sooner or raise the server's --max-blobs";
  }
  if (error.code == Code::kInvalid) return "its worker's report is refused: " + error.message;
  return error.message;
}

class Fetcher {
 public:
  Fetcher(const Context& context, const v1::Job& job, const FetchRequest& request)
      : job_(job),
        request_(request),
        by_task_(!request.task && (job.tasks() > 1 || job.has_build())),
        courier_(context,
                 request.waits_for_ever ? Courier::Patience::kForever : Courier::Patience::kMinute,
                 request.stop),
        globs_(job.spec().command().fetch().begin(), job.spec().command().fetch().end()),
        misses_(globs_.size()) {
    courier_.KnowServer();
    courier_.Begin("fetching");
  }

  Result<> Add(const v1::Task& task) {
    if (!HasEnded(task.state())) {
      ++fetched_.unfinished;
      return {};
    }
    if (task.outcome().files().empty()) {
      if (task.state() == v1::TASK_STATE_SUCCEEDED) Count({});
      return {};
    }
    Result<> done = courier_.Run(
        [&](Remote& remote, const Watch& watch) { return Fetch(remote, task, watch); });
    if (done) return {};
    const Code code = done.error().code;
    if (code == Code::kCancelled || code == Code::kUnavailable) return done;
    if (failures_++ > 0) return {};
    failure_ = {.code = code,
                .message = fmt::format("cannot fetch from {}:{}: {}", job_.id(), task.task(),
                                       WithCure(done.error()))};
    return {};
  }

  Result<Fetched> Finish() {
    for (std::size_t i = 0; i < globs_.size(); ++i) {
      if (misses_[i] == 0) continue;
      fetched_.unmatched.push_back(globs_[i]);
      Remark("--fetch '{}' matched nothing{}", Printable(globs_[i]),
             by_task_ ? " in " + Counted(misses_[i], "task") : "");
    }
    if (failures_ > 1) failure_.message += "\nNor from " + Counted(failures_ - 1, "other task");
    if (failures_ > 0) return std::unexpected(failure_);
    fetched_.sentence = fmt::format("job {}: fetched {} ({} bytes)", job_.id(),
                                    Counted(fetched_.files, "file"), FormatBytes(fetched_.bytes));
    if (by_task_ && fetched_.tasks > 0) {
      fetched_.sentence += fmt::format(" from {}, into {}TASK/", Counted(fetched_.tasks, "task"),
                                       Printable(Prefix()));
    }
    return fetched_;
  }

 private:
  [[nodiscard]] std::string Prefix() const { return std::filesystem::path(request_.into) / ""; }

  Result<> Fetch(Remote& remote, const v1::Task& task, const Watch& watch) {
    MUSTER_ASSIGN(const BlobId result, BlobId::Parse(task.outcome().files()));
    re::Command command;
    if (task.has_action()) {
      MUSTER_ASSIGN(command, CommandOf(remote, task.action(), watch));
    }
    const Globs globs(globs_);
    const auto was_asked_for = [&](const std::string& path) {
      return globs.Cover(path) || Declares(command, path);
    };
    const auto read = [&](const blobs::BlobId& id) {
      return transfer::Download(remote, id, watch);
    };
    MUSTER_ASSIGN(const Entries entries, transfer::ListOutputs(read, result, was_asked_for, watch));
    if (!entries.empty()) MUSTER_TRY(Write(remote, task, entries, watch));
    Count(entries);
    return {};
  }

  Result<> Write(Remote& remote, const v1::Task& task, const Entries& entries,
                 const Watch& watch) const {
    const std::string into = request_.into.empty() ? "." : request_.into;
    std::error_code error;
    std::filesystem::create_directories(into, error);
    if (error) return Fail(Code::kConflict, "cannot create '{}': {}", into, error.message());
    const Result<Fd> top = OpenFile(into, O_PATH | O_DIRECTORY);
    if (!top) return Fail(Code::kConflict, top.error().message);
    const std::string prefix = Prefix();
    const transfer::Root root{.fd = top->get(), .prefix = prefix};
    if (!by_task_) {
      std::optional<BlobId> uploaded;
      if (const auto id = BlobId::Parse(job_.spec().command().upload());
          id && request_.into.empty())
        uploaded = *id;
      return transfer::Unpack(remote, entries, root, watch, uploaded);
    }

    const std::string number = std::to_string(task.task());
    Entries nested = {{number, {}}};
    for (const auto& [path, entry] : entries) nested[transfer::JoinPath(number, path)] = entry;
    return transfer::Unpack(remote, nested, root, watch);
  }

  void Count(const Entries& entries) {
    fetched_.tasks += entries.empty() ? 0 : 1;
    for (const auto& [path, entry] : entries) {
      fetched_.files += entry.kind == transfer::Entry::Kind::kDirectory ? 0 : 1;
      fetched_.bytes += entry.id.size;
    }
    for (std::size_t i = 0; i < globs_.size(); ++i) {
      const Globs glob(std::span(&globs_[i], 1));
      const auto is_match = [&](const auto& item) { return glob.Cover(item.first); };
      misses_[i] += std::ranges::none_of(entries, is_match) ? 1 : 0;
    }
  }

  const v1::Job& job_;
  const FetchRequest& request_;
  const bool by_task_;
  Courier courier_;
  const std::vector<std::string> globs_;
  std::vector<std::int64_t> misses_;  // For each glob, in tasks.
  Fetched fetched_;
  std::int64_t failures_ = 0;
  Error failure_;  // The first.
};

}  // namespace

Result<Fetched> FetchFiles(const Context& context, Client& client, const v1::Job& job,
                           const FetchRequest& request) {
  if (!job.has_spec()) {
    return Fail(Code::kPermissionDenied,
                "the files of job {} are for its owner and its queue's admins", job.id());
  }
  if (!job.has_build() && job.spec().command().fetch().empty()) {
    return Fail(Code::kConflict, "job {} keeps no files; submit it again with --fetch GLOB",
                job.id());
  }
  Fetcher fetcher(context, job, request);
  if (request.task) {
    MUSTER_ASSIGN(const v1::Task task, GetTask(client, job.id(), *request.task));
    MUSTER_TRY(fetcher.Add(task));
    return fetcher.Finish();
  }
  const auto add = [&](const TaskPage& page) -> Result<> {
    for (const v1::Task& task : page) MUSTER_TRY(fetcher.Add(task));
    return {};
  };
  MUSTER_TRY(ForEachTaskPage(client, job.id(), {}, add));
  return fetcher.Finish();
}

int FetchAfterWaiting(const Context& context, Client& client, const v1::Job& job, int code,
                      int code_on_error, std::stop_token stop) {
  const Result<Fetched> fetched =
      FetchFiles(context, client, job, {.waits_for_ever = true, .stop = std::move(stop)});
  if (fetched) {
    if (job.tasks() > 1) RemarkText(fetched->sentence);
    return code;
  }
  Error error = fetched.error();
  if (error.code != Code::kNotFound)
    error.message += fmt::format("\n`muster fetch {} [--into DIR]` tries again.", job.id());
  std::ignore = context.Report(error, code_on_error);
  return code == kExitDone ? code_on_error : code;
}

}  // namespace muster::cli
