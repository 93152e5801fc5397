#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"
#include "base/resources.h"
#include "base/time.h"
#include "core/queues/tree_config.h"
#include "core/rare.h"
#include "core/shared.h"

// The core's durable state. Everything else in a core is derived from these when it is loaded.
// The numbers of the enums are stored, and match the public API's.
namespace muster::core {

enum class TaskState : std::uint8_t {
  kWaiting = 1,
  kQueued = 2,
  kAssigned = 3,
  kRunning = 4,
  kSucceeded = 5,
  kFailed = 6,
  kCancelled = 7,
};

constexpr bool IsFinal(TaskState state) { return state >= TaskState::kSucceeded; }

enum class Reason : std::uint8_t {
  kNone = 0,
  kExit = 1,
  kSignal = 2,
  kTimeout = 3,
  kOutOfMemory = 4,
  kStartFailed = 5,
  kWorkerLost = 6,
  kNotStartedInTime = 7,
  kDependency = 8,
  kDrained = 9,
  kPreempted = 10,
  kGang = 11,  // Another member of its gang ended the run.
};

// Placement ignores case, so whatever it compares is in lower case, but for a WorkerProfile.
using Labels = std::map<std::string, std::string>;

// Which workers a task wants, besides their having room.
struct Constraints {
  std::string size;
  std::map<std::string, std::set<std::string>> where;  // Each label must have one of its values.
  bool exclusive = false;

  auto operator<=>(const Constraints&) const = default;
};

// How the members of a gang must stand to each other.
struct GangRules {
  bool spread = false;  // No two on one node.
  std::string same;     // A label whose value all their workers must share, or empty.

  auto operator<=>(const GangRules&) const = default;
};

constexpr std::string_view kDefaultDeployment = "default";

// One version of a deployment.
struct Target {
  std::string deployment{kDefaultDeployment};
  std::string version;  // Empty for the workers that state none, which are "unversioned".

  auto operator<=>(const Target&) const = default;
};

// Which version a job's tasks go to. A gang, or a job with `pin`, goes by its first task's key.
struct Routing {
  std::string deployment{kDefaultDeployment};
  std::optional<std::string> pinned;  // Without it, each grant follows the deployment.
  bool pin = false;              // Its first grant sets `pinned`, and its dependants inherit both.
  std::string key;               // Empty for "JOB:TASK".
  bool is_sweep = false;         // So {task} in the key is replaced,
  bool has_lines = false;        // and {line}.
  std::uint32_t first_task = 1;  // The number that users see for TaskIndex 0.

  bool operator==(const Routing&) const = default;
};

// The part of a task's specification that decisions depend on. Commands and inputs stay outside.
struct Policy {
  Resources resources;
  std::string handler;  // Empty for a command.
  Duration time_limit{0};
  Duration backoff{0};
  std::uint32_t retries = 0;
  std::uint32_t lost_retries = 0;
  bool once = false;
  std::uint32_t largest_input_bytes = 0;
  bool untrusted = false;  // A command from a user who is not an administrator.
  Constraints constraints;

  bool operator==(const Policy&) const = default;
};

// Consecutive tasks of a job that share a specification.
struct GroupRecord {
  JobId job{};
  TaskIndex first = 0;
  std::uint32_t count = 0;
  Policy policy;

  bool operator==(const GroupRecord&) const = default;
};

enum class Phase : std::uint8_t {
  kDraft = 0,    // Its inputs are still arriving. Nobody can see it.
  kLive = 1,     // In the core's memory.
  kParked = 2,   // In its queue's arrival line, and only in the store.
  kDone = 3,     // Every task has ended.
  kExpired = 4,  // Being deleted. Nobody can see it.
};

struct TaskCounts {
  std::uint32_t waiting = 0;
  std::uint32_t queued = 0;
  std::uint32_t assigned = 0;
  std::uint32_t running = 0;
  std::uint32_t succeeded = 0;
  std::uint32_t failed = 0;
  std::uint32_t cancelled = 0;

  bool operator==(const TaskCounts&) const = default;
};

// What earlier attempts have used up.
struct Tries {
  std::uint32_t starts = 0;  // Over all runs, as is `failed_on_canary`. The rest is about this run.
  std::uint32_t failures = 0;
  std::uint32_t losses = 0;
  bool has_started = false;
  std::optional<WallTime> retry_at;
  bool failed_on_canary = false;

  [[nodiscard]] Tries ForNewRun() const {
    return {.starts = starts, .failed_on_canary = failed_on_canary};
  }
  bool operator==(const Tries&) const = default;
};

// A gang's tasks start in one commit. Once one ends badly the others are stopped, and each gets a
// final event. If the gang may retry, a kReopened event for them all follows in the same commit as
// the last of those, and the job is never done in between. Its first group's budgets count.
struct GangRecord {
  GangRules rules;
  Tries tries;                       // Of the whole gang. They have no `retry_at`.
  Reason broken_by = Reason::kNone;  // Why its members are being stopped.
  bool cancelled = false;
  std::uint16_t port = 0;  // Of its latest start.

  bool operator==(const GangRecord&) const = default;
};

// A build gains tasks one at a time, and stays open for a while after the last has ended. One that
// has closed opens again if another comes.
struct BuildRecord {
  std::vector<std::string> targets;   // Of its latest tasks, newest first. Only people read them.
  std::optional<WallTime> closes_at;  // While it is open and has no unfinished task.
  bool cancelled = false;             // As a whole, so it takes no more.

  bool operator==(const BuildRecord&) const = default;
};

struct JobRecord {
  JobId id{};
  Owner owner;
  std::string queue;
  // While it is unfinished: the name of its leaf's QueueRecord. A leaf keeps that name when it
  // moves, so that no job need be rewritten. A store gives `queue` from that record, if there is
  // one.
  std::string leaf;
  std::int32_t priority = 0;
  Phase phase = Phase::kLive;
  std::uint32_t tasks = 0;
  TaskCounts counts;         // For listings: a core recounts when it loads the job.
  std::uint64_t events = 0;  // How many TaskEvents it has.
  WallTime submitted_at;
  WallTime finished_at;
  std::optional<WallTime> not_before;   // Cleared once it has passed.
  std::optional<WallTime> released_at;  // When nothing held it any more, if not at once.
  std::vector<JobId> waiting_on;        // Dependencies that have not succeeded.
  Duration start_within{0};
  std::optional<WallTime> start_deadline;  // Set once nothing holds the job.
  AttemptId shielded_below{};  // Attempts that it had when it was moved, which are not preempted.
  // Its place in the order `smallest`: it never overtakes a job of an earlier round, and within its
  // round it counts as having arrived this much later.
  JobId round{};
  Duration handicap{0};
  Rare<GangRecord> gang;
  Routing routing;
  Rare<BuildRecord> build;

  bool operator==(const JobRecord&) const = default;
};

// The core reads only the reason; the rest passes through it.
struct Outcome {
  Reason reason = Reason::kNone;
  std::optional<std::int32_t> exit_code;
  std::int32_t signal = 0;
  Duration ran{0};
  std::int64_t peak_memory_bytes = 0;
  std::string message;
  std::string result;
  std::string stdout_digest;
  std::string stderr_digest;
  std::string files;

  bool operator==(const Outcome&) const = default;
};

// A fact about a job's tasks. Events are only ever added, and a task with none is still to run.
struct TaskEvent {
  enum class Kind : std::uint8_t {
    kAttemptEnded = 0,  // One task's attempt had started, and is over.
    kClosed = 1,        // Tasks ended while no attempt of theirs was running.
    kReopened = 2,      // Ended tasks began a new run.
  };
  Kind kind = Kind::kAttemptEnded;
  TaskIndex first = 0;
  std::uint32_t count = 1;
  TaskState state = TaskState::kQueued;  // Of the tasks, afterwards.
  WallTime at;
  WallTime retry_at;  // When the state is kWaiting: the end of the backoff.
  AttemptId attempt{};
  std::string worker;
  Outcome outcome;
  std::string version;     // Of that worker.
  bool on_canary = false;  // That version was on trial in a rollout, and this counted in the trial.

  bool operator==(const TaskEvent&) const = default;
};

// A leaf queue that has jobs.
struct QueueRecord {
  std::string name;  // Its first path, or a variant if a leaf that has moved still has that name.
  std::string path;
  std::int64_t parked_jobs = 0;
  std::int64_t parked_tasks = 0;
  AttemptId shielded_below{};

  // Otherwise it says nothing that its jobs do not, and its row is deleted.
  [[nodiscard]] bool IsStored() const { return parked_jobs > 0 || path != name; }

  bool operator==(const QueueRecord&) const = default;
};

// Why the server wants an attempt to end. A later cause overrides an earlier one.
enum class StopCause : std::uint8_t { kNone = 0, kGang = 1, kPreempt = 2, kDrain = 3, kCancel = 4 };

struct AttemptStatus {
  bool has_slot = false;  // Its resources are counted against the worker; else it is prefetched.
  bool had_slot = false;  // So it may have started, whether or not the worker has said so.
  bool started = false;
  StopCause stop = StopCause::kNone;

  bool operator==(const AttemptStatus&) const = default;
};

struct AttemptRecord {
  AttemptId id{};
  JobId job{};
  TaskIndex task = 0;
  Resources resources;
  AttemptStatus status;
  CardSet cards = 0;
  WallTime since;  // When it last got a slot.

  bool operator==(const AttemptRecord&) const = default;
};

// What a worker says of itself.
struct WorkerProfile {
  std::string name;
  std::string node;
  std::uint64_t incarnation = 0;
  Resources capacity;
  Labels labels;
  bool runs_commands = false;
  std::set<std::string> handlers;
  std::string memory_enforcement;
  bool takes_users = false;
  std::string size;
  std::string generation;
  std::string address;  // The host at which the other members of a gang reach it.
  Target target;
  std::string fleet;

  bool operator==(const WorkerProfile&) const = default;
};

struct WorkerStatus {
  std::uint64_t connection = 0;  // The latest stream of its incarnation; older ones are refused.
  bool disabled = false;
  std::optional<WallTime> drain_deadline;
  std::optional<WallTime> lost_at;
  std::optional<WallTime> disabled_until;
  bool retiring = false;     // Its fleet stops it once it holds no task.
  std::uint32_t faults = 0;  // Times in a row that it has been set aside for a fault of its own.
  std::string fault;         // What it said of that, for as long as it is disabled for it.

  bool operator==(const WorkerStatus&) const = default;
};

struct WorkerRecord {
  Shared<WorkerProfile> profile;
  WorkerStatus status;
  std::vector<AttemptRecord> attempts;  // In order of id.

  bool operator==(const WorkerRecord&) const = default;
};

// Disables every worker that has all of these labels, also those that join later.
struct Cordon {
  Labels labels;
  std::optional<WallTime> until;

  bool operator==(const Cordon&) const = default;
};

struct Counters {
  JobId next_job{1};
  AttemptId next_attempt{1};

  bool operator==(const Counters&) const = default;
};

}  // namespace muster::core
