#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/core.h"
#include "engine/chronicle.h"
#include "store/loading.h"
#include "store/recent.h"
#include "store/store.h"

namespace muster::engine {

struct Submission {
  // Its `queue` is the one that was asked for, as typed, or is empty. Its `after` needs only the
  // ids. Its `reserved_id` names its draft, if it has one.
  core::NewJob job;
  std::vector<std::string> after_names;  // More dependencies: the user's newest job of each name.
  store::JobInfo info;
  std::vector<store::Spec> specs;  // One for each group.
  std::vector<store::InputChunk> inputs;
};

struct Accepted {
  JobId id{};
  std::uint32_t tasks = 0;
  enum class Novelty : std::uint8_t { kNew, kRepeatedRequest, kRepeatedKey };
  Novelty novelty = Novelty::kNew;
  // The rest are about a new job.
  core::Placement placement;
  std::optional<core::Explanation> misfit;  // Why it could not start even on an empty pool.
  bool is_untrusted = false;
};

struct TaskId {
  JobId job{};
  TaskIndex task = 0;

  auto operator<=>(const TaskId&) const = default;
};

// A core with its store behind it. It brings back the jobs that a command needs and the core has
// let go of, and collects the rows that the core does not carry. Like the core it is deterministic
// and belongs to one thread, and its answers must be held back until their batch is durable.
class Partition {
 public:
  static Result<std::unique_ptr<Partition>> Load(store::Store& store, const core::Config& config,
                                                 Now now);

  Result<Accepted> Submit(Submission&& submission);
  // For a submission of one task and one input, with a `build_target`. It begins a build, unless it
  // repeats the key of one, which it then extends.
  Result<TaskId> AddAction(Submission action);
  [[nodiscard]] Result<core::Placement> Place(const Submission& submission) const;
  // The job that a submission with this key would repeat, if there is one.
  Result<std::optional<Accepted>> FindRepeat(const store::JobInfo& info);

  // A draft collects inputs over several batches. It is lost if the partition is reloaded.
  JobId OpenDraft();
  Result<> AddToDraft(JobId draft, const Submission& submission,
                      std::vector<store::InputChunk> inputs);
  void DropDraft(JobId draft);

  Result<core::Cancellation> Cancel(JobId id, std::optional<TaskIndex> task);
  // A job with a long history is slow to read, so another thread may do that. If the job has
  // changed since, the offer is ignored.
  Result<> Offer(core::StoredJob job);
  Result<std::uint32_t> Retry(JobId id, const core::RetryChoice& choice);
  // Returns the queue that it was in. `queue` is a full path, in lower case.
  Result<std::string> Move(JobId id, const std::string& queue, const core::Owner& mover);
  Result<core::JobView> Inspect(JobId id, core::TaskRange tasks);
  Result<core::Explanation> Explain(JobId id, std::optional<TaskIndex> task);
  // Leaves the job alone unless it is still finished, and since before that time.
  Result<> ExpireIfFinishedBefore(JobId id, WallTime time);
  void UseBlob(store::BlobUse use) { writes_.blob_uses.push_back(std::move(use)); }
  std::vector<core::PlanStep> ApplyTree(const core::TreeChange& change);
  // For what a person has just done. It fills in the id and the time.
  void Record(store::JournalEntry entry);

  // Steps the core, and closes the batch whose number is core().batch().
  Result<store::Writes> Seal();
  void Committed(std::uint64_t batch);

  core::Core& core() { return core_; }
  [[nodiscard]] store::Epoch epoch() const { return epoch_; }

 private:
  Partition(store::Store& store, store::Epoch epoch, const core::Config& config,
            core::Snapshot snapshot, std::int64_t last_entry, Now now)
      : store_(store),
        epoch_(epoch),
        chronicle_(snapshot, last_entry),
        core_(core::Core::InSteps(), config, std::move(snapshot), now) {}

  Result<std::optional<Accepted>> FindRepeat(const store::UsersText& key, bool is_users_own);
  Result<Accepted> Admit(Submission& submission);
  Result<> FindDependencies(Submission& submission);
  Result<> LoadJobs(store::LiveJobReader& reader);
  Result<> FailOrphans(const std::set<JobId>& dependencies);
  Result<core::JobRecord> RecordOf(JobId id);
  Result<core::JobRecord> BringIntoMemory(JobId id);
  Result<core::Dependency> StandingOf(JobId id);
  void Store(JobId id, std::vector<store::InputChunk> inputs);
  Result<> Unpark(const core::ParkedQuery& query);

  store::Store& store_;
  const store::Epoch epoch_;
  Chronicle chronicle_;
  core::Core core_;
  store::Writes writes_;
  std::set<JobId> drafts_;
  // Until their batches are committed.
  store::Recent<std::pair<JobId, std::uint32_t>> recent_keys_;  // With its count of tasks.
  store::Recent<JobId> recent_names_;
};

}  // namespace muster::engine
