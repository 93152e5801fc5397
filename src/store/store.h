#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "core/commands.h"
#include "store/rows.h"

namespace muster::store {

// The right to commit. Taking a newer one ends it.
enum class Epoch : std::uint64_t {};

// Called with events in order, and the ordinal of each in its job. Return false to stop.
// It must not use the store.
using EventVisitor = std::function<bool(std::uint64_t ordinal, core::TaskEvent& event)>;

struct JobScan {
  JobId after{};  // In the direction of the scan; 0 to begin.
  bool newest_first = false;
  bool unfinished_only = false;
  std::size_t limit = 0;
};

// Usage is kept by the minute for this long, and then by the day (UTC).
constexpr std::chrono::days kFineUsageAge{2};

struct UsageQuery {
  WallTime since;  // The minute or the day that holds it counts whole.
  bool by_queue = false;
  bool by_user = false;
};

struct JournalScan {
  std::optional<Subject> subject;
  std::string name;        // Empty for any. It needs a subject.
  std::string user;        // Empty for any.
  std::int64_t above = 0;  // Of ids.
  std::int64_t below = std::numeric_limits<std::int64_t>::max();
  bool newest_first = false;
  std::size_t limit = 0;
};

// The durable state of one partition. Any thread may call anything. Reads see only what is
// durable, and may wait for a commit. Draft and expired jobs are never found.
class Store {
 public:
  virtual ~Store() = default;

  // Fences off any earlier owner, and drops the drafts that it left. Where servers share the store,
  // it fails unless their Membership has given the partition to this one.
  virtual Result<Epoch> TakeOver() = 0;
  // All or nothing, and durable on success. After a failure it may have happened or not.
  virtual Result<> Commit(Epoch epoch, const Writes& writes) = 0;
  // Fails if there is a newer epoch, as a commit would.
  virtual Result<> Confirm(Epoch epoch) = 0;
  // kExhausted when the space that is left should be kept for finishing work.
  virtual Result<> CheckSpace() = 0;

  virtual Result<core::Counters> ReadCounters() = 0;
  virtual Result<core::TreeRecord> ReadTree() = 0;
  // The tree of the last file that was applied. After a crash it may be ahead of the one in force.
  virtual Result<std::optional<core::TreeChange>> ReadWantedTree() = 0;
  virtual Result<std::vector<core::QueueRecord>> ReadQueues() = 0;
  virtual Result<std::vector<core::WorkerRecord>> ReadWorkers() = 0;
  virtual Result<std::vector<core::Cordon>> ReadCordons() = 0;
  // In order of name, and of target.
  virtual Result<std::vector<core::DeploymentRecord>> ReadDeployments() = 0;
  virtual Result<std::vector<core::VersionRecord>> ReadVersions() = 0;
  // In order of name.
  virtual Result<std::vector<core::FleetRecord>> ReadFleets() = 0;
  virtual Result<std::vector<core::MemberRecord>> ReadMembers() = 0;
  virtual Result<std::vector<JobId>> LiveJobs() = 0;
  // A page of those, in order of id. One that its own row describes comes whole, and any other with
  // no groups.
  virtual Result<std::vector<core::StoredJob>> ScanLiveJobs(JobId after, std::size_t limit) = 0;
  virtual Result<std::vector<core::Rank>> ParkedJobs(const core::ParkedQuery& query) = 0;

  virtual Result<std::optional<JobRow>> FindJob(JobId id) = 0;
  // The user's newest.
  virtual Result<std::optional<JobId>> FindByName(const std::string& user,
                                                  const std::string& name) = 0;
  virtual Result<std::optional<JobId>> FindByRepeatKey(const std::string& user,
                                                       const std::string& key) = 0;
  virtual Result<std::vector<JobRow>> ScanJobs(const JobScan& scan) = 0;
  virtual Result<std::vector<core::GroupRecord>> ReadGroups(JobId job) = 0;
  // The group, or the chunk, that holds the task.
  virtual Result<GroupRow> ReadGroup(JobId job, TaskIndex task) = 0;
  virtual Result<InputChunk> ReadInputs(JobId job, TaskIndex task) = 0;
  virtual Result<> VisitEvents(JobId job, std::uint64_t from_ordinal,
                               const EventVisitor& visit) = 0;
  // Only events that touch these tasks.
  virtual Result<> VisitEventsOf(JobId job, core::TaskRange tasks, const EventVisitor& visit) = 0;

  // The digest of a stream that is complete, whether or not its attempt has ended.
  virtual Result<std::optional<std::string>> FindOutput(const OutputId& output) = 0;

  // The `upload` of every job that is unfinished, each once.
  virtual Result<std::vector<std::string>> LiveUploads() = 0;

  // In order of queue, then user. Usage outlives its jobs.
  virtual Result<std::vector<UsageRow>> ReadUsage(const UsageQuery& query) = 0;
  // Folds a bounded slice of the minutes of earlier days into those days. False if none was left.
  virtual Result<bool> FoldUsageBefore(WallTime time) = 0;

  virtual Result<std::vector<JournalEntry>> ReadJournal(const JournalScan& scan) = 0;
  // Deletes a bounded slice of the entries from before that time. False if none was left.
  virtual Result<bool> TrimJournal(WallTime before) = 0;

  // Retention. Jobs become expired by a commit; deleting them then concerns no core. That,
  // folding and trimming are fenced by the last epoch that this object took.
  virtual Result<std::vector<JobId>> FinishedBefore(WallTime time, std::size_t limit) = 0;
  virtual Result<std::vector<JobId>> ExpiredJobs(std::size_t limit) = 0;
  // Of the blobs that these jobs use, those that the next Purge of them will forget.
  virtual Result<std::vector<BlobUse>> BlobsToPurge(const std::vector<JobId>& jobs) = 0;
  // Deletes a bounded slice of their rows. A job's own row goes last.
  virtual Result<> Purge(const std::vector<JobId>& jobs) = 0;
};

}  // namespace muster::store
