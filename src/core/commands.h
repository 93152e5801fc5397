#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/jobs/ledger.h"
#include "core/placement/footprint.h"
#include "core/queues/rank.h"
#include "core/records.h"
#include "core/rollouts/keys.h"
#include "core/rollouts/records.h"

// What a core is asked, and what it answers.
namespace muster::core {

// What the placement rules go by.
struct Applicant {
  const Owner& owner;
  std::string_view asked_queue;  // As it was typed. Empty if there is none.
  const std::map<std::string, std::string>& tags;
};

struct Placement {
  std::string queue;
  std::string warning;  // If it is not the queue that was asked for: why.
};

struct Dependency {
  enum class Standing : std::uint8_t { kUnfinished, kSucceeded, kFailed };
  JobId job{};
  Standing standing = Standing::kUnfinished;
  Routing routing;
};

struct NewGroup {
  std::uint32_t count = 1;
  Policy policy;
};

struct NewJob {
  std::optional<JobId> reserved_id;
  Owner owner;
  std::string queue;  // The path of a leaf, as Core::Place gave it.
  std::int32_t priority = 0;
  std::vector<NewGroup> groups;
  Duration delay{0};
  Duration start_within{0};
  std::vector<Dependency> after;
  std::optional<GangRules> gang;
  Routing routing;
  std::vector<KeyHash> key_hashes;  // One for each task if KeysNeedLines, and else none.
  Footprint footprint;
  // Makes it a build, and is what its one task is for. That may be empty.
  std::optional<std::string> build_target;
};

struct Cancellation {
  std::uint32_t cancelled = 0;
  std::uint32_t stopping = 0;
};

struct RetryChoice {
  bool failed = false;
  bool cancelled = false;
  std::optional<std::int64_t> cpu_millis;
  std::optional<std::int64_t> memory_bytes;
  std::map<std::string, std::int64_t> named;
  std::optional<Duration> time_limit;
  std::optional<std::int64_t> gpu_millis;
};

// A job as the store has it.
struct StoredJob {
  JobRecord record;
  std::vector<GroupRecord> groups;
  Ledger ledger;
  std::vector<KeyHash> key_hashes;  // As in NewJob. They are not stored, but made from the inputs.

  bool operator==(const StoredJob&) const = default;
};

struct OpenBuild {
  JobId job{};
  std::vector<TaskRange> unfinished;
};

// The core needs the first `count` jobs parked in a queue, of those that rank at or after `from`.
struct ParkedQuery {
  std::string queue;  // The name of its QueueRecord.
  Rank from;
  std::size_t count = 0;
};

struct Hello {
  WorkerProfile profile;
  std::uint64_t connection = 0;
  std::vector<AttemptId> held;
};

struct Report {
  AttemptId attempt{};
  Outcome outcome;
  bool stopped = false;
  std::vector<BlobKey> kept;
};

// One message from a worker. Anything in it may be stale or wrong. work.proto explains the fields.
struct Sync {
  std::uint64_t sequence = 0;
  std::optional<Hello> hello;
  std::vector<AttemptId> started;
  std::vector<Report> finished;
  std::vector<AttemptId> given_back;
  std::uint32_t prefetch = 0;
  bool leaving = false;
};

struct WorkerChange {
  bool disabled = false;
  std::optional<Duration> drain_deadline;  // Without one, an earlier drain keeps its own.
  std::optional<Duration> expiry;          // Without one, it stays disabled until it is enabled.
};

enum class WorkerState : std::uint8_t {
  kIdle = 1,
  kBusy = 2,
  kDraining = 3,
  kDisabled = 4,
  kLost = 5,
};

// The tasks of one job that have slots on a worker.
struct Occupant {
  JobId job{};
  std::string queue;
  std::string user;
  std::uint32_t tasks = 0;
  Resources resources;
};

struct WorkerQuery {
  std::string name;   // Only this one, unless it is empty.
  std::string after;  // In order of name.
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  bool with_occupants = false;
};

struct WorkerView {
  WorkerProfile profile;
  WorkerState state = WorkerState::kIdle;
  bool connected = false;
  Resources used;
  std::uint32_t with_slot = 0;
  std::uint32_t prefetched = 0;
  std::optional<WallTime> disabled_until;
  std::optional<Cordon> cordon;  // One that disables it.
  bool retiring = false;
  std::string fault;                // Why it is set aside, if it is.
  std::vector<Occupant> occupants;  // If they were asked for. In order of job.
};

// Ready tasks that have no worker, under the class of workers that suits them best.
struct Demand {
  // With no workers, no class suits them: these are then what each of them asks for.
  Resources capacity;
  std::string size;
  std::string generation;
  Labels labels;  // Several values are joined by '|'.
  std::int64_t workers = 0;
  Target target;

  std::int64_t tasks = 0;  // Every member of a waiting gang is one.
  Resources resources;     // Their sum.
};

struct PoolView {
  // A worker that is not lost is registered, and counts in exactly one of the next four.
  std::int64_t registered = 0;
  std::int64_t idle = 0;
  std::int64_t assigned = 0;  // It holds tasks, and has reported the start of none.
  std::int64_t busy = 0;
  std::int64_t disabled = 0;  // Draining too.
  std::int64_t lost = 0;
  std::vector<Demand> demand;
  std::vector<Cordon> cordons;
};

// Why a task is not running.
struct Explanation {
  enum class Cause : std::uint8_t {
    kNotWaiting = 1,  // It runs, or has ended.
    kDependency = 2,
    kDelay = 3,         // Its --in, or the backoff before a retry.
    kArrival = 4,       // Its queue's ready queue is full.
    kQuota = 5,         // A queue's maximum.
    kLimit = 6,         // On jobs, a user, a group or a rate.
    kNoFit = 7,         // No worker that takes work could hold it, even if empty.
    kShare = 8,         // The pool is full, and other queues go first.
    kBusy = 9,          // The pool is full, and it is next or behind jobs of its own queue.
    kReservation = 10,  // Room is held for it, or room that it could use is held for another.
    kWorker = 11,       // A worker holds it, and has not started it.
  };
  Cause cause = Cause::kNotWaiting;
  std::optional<TaskIndex> task;  // The one that it is about, if not the whole job.
  std::string sentence;           // In lower case and with no subject: "wants cpu 8, but ..."
  std::string fix;                // Empty if there is nothing to do but wait.
  // How many workers fail on what, such as {"have no gpu", 31}. Each counts once.
  std::vector<std::pair<std::string, std::int64_t>> obstacles;
  std::optional<Target> target;  // What a task that no worker holds yet would go to now.
};

// Sums over a subtree. queues.proto explains the fields of these three.
struct QueueCounts {
  std::int64_t jobs = 0;
  std::int64_t running = 0;
  std::int64_t prefetched = 0;
  std::int64_t queued = 0;
  std::int64_t waiting = 0;

  QueueCounts& operator+=(const QueueCounts& other) {
    jobs += other.jobs;
    running += other.running;
    prefetched += other.prefetched;
    queued += other.queued;
    waiting += other.waiting;
    return *this;
  }
  bool operator==(const QueueCounts&) const = default;
};

// Of the whole partition.
struct Totals {
  QueueCounts tasks;
  std::int64_t workers = 0;  // That are not lost.
};

struct QueueView {
  QueueConfig config;
  bool draining = false;
  Quota guaranteed;
  Resources used;
  QueueCounts counts;
  std::int64_t weight_millis = 0;
  std::map<std::string, Ramp> deployments;  // Those of its subtree's unfinished jobs.
};

struct TreeView {
  std::vector<QueueView> queues;  // Depth first.
  Resources capacity;
};

struct PlanStep {
  enum class Action : std::uint8_t {
    kAdd = 1,
    kChange = 2,
    kRemove = 3,
    kDrain = 4,
    kRestore = 5,
    kPreserve = 6
  };
  std::string path;
  Action action = Action::kAdd;
  std::string detail;
  std::string moved_to;
  QueueCounts counts;
};

// What the store cannot say about some tasks of a job. Their first `record.events` events are the
// rest.
struct JobView {
  struct Attempt {
    TaskIndex task = 0;
    AttemptId id{};
    std::string worker;
    bool started = false;
    std::string version;
    WallTime since;  // When it got its slot.
  };
  JobRecord record;
  std::vector<TaskRange> queued;
  std::vector<Attempt> attempts;
};

}  // namespace muster::core
