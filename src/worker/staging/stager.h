#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "client/worker/executor.h"
#include "worker/staging/input_tree.h"
#include "worker/staging/stage.h"
#include "worker/staging/staged.h"

namespace muster::staging {

// Whether the task has files to be given, or to be taken.
bool HasFiles(const v1::TaskSpec& spec);

// The fetch and report stages of tasks' files. It has no thread, and nothing on disk, until the
// first such task.
class Stager {
 public:
  struct Options {
    std::string worker;
    std::filesystem::path base;  // Of the work directory.
    std::int64_t max_cache_bytes = 0;
    Duration stall{0};
    unsigned fetch_width = 1;
    unsigned most_waiting = 0;  // Fetches beyond that, for the places of those that have waited.
    unsigned report_width = 1;
    std::optional<process::Identity> identity;  // Whom tasks run as, if not the worker.
    Duration patience_for_uploads = std::chrono::seconds(5);  // That the server lacks.
  };

  // A sandbox is built around one work directory, which is then `fixed`.
  Stager(Options options, std::unique_ptr<transfer::Remote> remote,
         std::optional<WorkDirectory> fixed = {});
  // All stages close before any is destroyed, since the end of a job may add another.
  ~Stager();

  // Gives the task a directory with its inputs, which StagedOf then finds.
  void Fetch(const client::TaskPtr& task, const client::Executor::Fetched& fetched,
             const client::Executor::Waits& waits = {});
  // Whether the report of a task that has just run must wait for its files.
  [[nodiscard]] static bool HasOutputs(const client::Task& task, const v1::Report& report);
  // Uploads those, and amends the report.
  void Report(const client::TaskPtr& task, v1::Report report,
              const client::Executor::Deliver& deliver);
  // Enforces the deadlines.
  void OnContact(const client::Contact& contact);

 private:
  Result<> Prepare(const client::Task& task, Staged& staged, Effort& effort);
  Result<> Build(const TreeReader::Request& request, Staged& staged, Effort& effort);
  bool MayYetArrive(std::uint64_t job);
  Result<std::shared_ptr<Site>> OpenSite(const Effort& effort);
  bool Recover(const Error& error, const Effort& effort);
  void Blame(const Error& error, std::string_view stage, std::string_view refusal,
             v1::Outcome& outcome) const;

  const Options options_;
  const bool is_fixed_;
  const std::unique_ptr<transfer::Remote> remote_;
  TreeReader reader_;
  Claims claims_;

  std::mutex mutex_;
  std::map<std::uint64_t, MonoTime> missing_since_;  // By job.
  std::mutex opening_;
  std::shared_ptr<Site> site_;  // Guarded by opening_.

  Deadline deadline_;
  Stage fetch_stage_;
  Stage bare_stage_;  // For tasks with no inputs, which no download may hold up.
  Stage report_stage_;
};

}  // namespace muster::staging
