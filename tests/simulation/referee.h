#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "client/worker/task.h"
#include "core/core.h"
#include "store/store.h"

namespace muster::simulation {

enum class Invariant : std::uint8_t {
  kAcknowledgedWorkExists,  // Until retention; one key gives one job; a task gets its own input.
  kNothingLeavesEarly,      // No answer, grant or read shows what is not durable.
  kReloadGivesTheSameState,
  kSumsEqualARecount,
  kOneAttemptOneOutcome,  // Attempts only rise, and a final state never changes.
  kOldEpochsAreFenced,
  kNoForbiddenStart,     // Of what was given back or cancelled, or for a second time under --once.
  kGrantsRespectLimits,  // Capacity, kind, drains, dependencies and retry budgets.
  kQuotasHold,           // The maxima of queues, and the limits of users.
  kPreemptionIsLawful,
  kSeatsAreRight,  // Labels, cordons, cards, and workers that are taken whole.
  kGangsStayTogether,
  kHeldRoomIsKept,
  kNoRoomIsWasted,
  kPinsHold,           // For a job, its retries and its dependants.
  kKeysFollowTheRamp,  // As it is at the grant; and a higher ramp only adds keys.
  kNoLeaseEndsEarly,
  kScalingKillsNothing,    // And a worker that is retiring gets no more.
  kOnlyTheStrandedGiveUp,  // No action fails for want of a worker that is there.
  kFaultyWorkersAreSetAside,
  kInputsBreakTies,
  kWatchersMissNothing,
  kStepsAndQueuesAreBounded,
  kAllWorkEndsAndNothingLeaks,
};

class Violation : public std::runtime_error {
 public:
  Violation(Invariant invariant, const std::string& what)
      : runtime_error(what), invariant_(invariant) {}
  [[nodiscard]] Invariant invariant() const { return invariant_; }

 private:
  Invariant invariant_;
};

void Require(bool holds, Invariant invariant, std::string_view what);

// Watches a run from outside, with its own record of what is durable, and throws a Violation when
// a promise is broken. It shares no logic with the core.
class Referee {
 public:
  explicit Referee(const core::Config& config) : config_(config) {}

  void OnLoaded(store::Store& store, MonoTime now);
  void OnSealed(const core::Core& core, const store::Writes& writes, MonoTime now);
  // The writes have really reached the store, whether or not the server learns of it.
  void OnDurable(const store::Writes& writes, store::Store& store, const core::Snapshot& expected);
  void OnPublished(const store::Writes& writes);

  void OnSubmitting(const std::string& key, const std::vector<JobId>& after,
                    const core::Routing& routing) {
    after_[key] = after;
    asked_[key] = routing;
  }
  void OnApplying(const core::TreeChange& change) { files_[change.revision] = change.config; }
  void OnAccepted(const std::string& key, JobId id);
  void OnRead(const core::JobRecord& record, std::uint64_t events_when_asked) const;

  // As a message leaves the server. `answered` are the worker's messages that it acknowledges.
  void OnSent(const v1::ServerMessage& message,
              const std::vector<v1::WorkerMessage>& answered) const;
  void OnLeaseRenewed(std::uint64_t incarnation, MonoTime sent_at) {
    renewed_at_[incarnation] = sent_at;
  }
  void OnLeaving(std::uint64_t incarnation) { leaving_.insert(incarnation); }
  void OnChangingWorker(const std::string& name) { changed_by_hand_.insert(name); }
  void OnNeeding(const std::string& key, core::BlobKey input) { needs_[key] = input; }
  void OnDead(const std::string& member) { dead_.insert(member); }
  void OnGivenBack(AttemptId id);
  void OnStarted(const client::Task& task);

  [[nodiscard]] bool AllDone() const;
  void CheckAcknowledgedExist(store::Store& store) const;
  [[nodiscard]] std::uint64_t EventsOf(JobId id) const;
  [[nodiscard]] std::uint64_t trace() const { return trace_; }
  // How often each rare thing happened, to show that the runs reach it.
  [[nodiscard]] const std::map<std::string, int>& marks() const { return marks_; }
  void Mark(const std::string& what) { ++marks_[what]; }

  static std::string InputFor(const std::string& key, TaskIndex task);
  static constexpr const char* kFault = "the worker's own fault";

 private:
  struct Task {
    std::optional<core::TaskState> outcome;
    std::optional<AttemptId> attempt;
    bool must_end = false;  // Its attempt is being cancelled.
    std::uint32_t run = 0;
    std::uint32_t failures = 0;
    bool failed_on_canary = false;
  };
  struct Job {
    core::JobRecord record;
    std::string key;
    std::map<TaskIndex, core::Policy> policies;
    std::vector<Task> tasks;
    bool has_succeeded = false;
    std::optional<std::string> kept_on;  // By --pin, its own or a dependency's.

    [[nodiscard]] const core::Policy& PolicyOf(TaskIndex task) const {
      return std::prev(policies.upper_bound(task))->second;
    }
  };
  struct Granted {
    JobId job{};
    TaskIndex task = 0;
    std::uint32_t run = 0;
  };

  struct Promise {
    JobId job{};
    MonoTime since;
    WallTime at;
    std::map<std::string, Resources> room;  // By worker.

    bool operator==(const Promise&) const = default;
  };

  void NoteJobs(const store::Writes& writes);
  void NoteEvent(Job& job, const core::TaskEvent& event);
  void NoteReleases(const core::Changes& changes);
  void NoteGrants(const core::WorkerRecord& worker, AttemptId newest_before);
  void CheckLosses(const core::Changes& changes, MonoTime now) const;
  [[nodiscard]] bool HasLease(std::uint64_t incarnation, MonoTime now) const;
  void CheckQueues(const store::Writes& writes);
  // referee_queues.cc
  void NoteTree(const core::Changes& changes);
  [[nodiscard]] core::QueueRecord LeafOf(JobId id) const;
  [[nodiscard]] core::QueueSettings SettingsOf(const std::string& leaf) const;
  void CheckQuotas(JobId granted) const;
  void CheckVictim(const core::AttemptRecord& attempt);
  // referee_placement.cc
  void CheckSeat(const core::WorkerRecord& worker, const core::AttemptRecord& attempt);
  void CheckGang(const Job& job, AttemptId newest_before);
  static std::optional<Promise> PromiseOf(const core::Core& core);
  void CheckHeldRoom(const core::Core& core);
  // referee_builds.cc
  void CheckStranded(const Job& job, const core::TaskEvent& event);
  void CheckFaults(const core::Changes& changes);
  void CheckLocality(const core::Core& core, const store::Writes& writes);
  // referee_fleets.cc
  void CheckFleets(const core::Changes& changes, MonoTime now);
  // referee_rollouts.cc
  void NoteRollouts(const core::Changes& changes);
  void CheckVersion(const std::string& version, const core::AttemptRecord& attempt);
  void CheckKey(const Job& job, TaskIndex task, const std::string& version);

  void Trace(std::uint64_t value) { trace_ = (trace_ ^ value) * 0x100000001b3; }

  const core::Config config_;
  std::map<JobId, Job> jobs_;
  std::map<std::string, core::WorkerRecord> workers_;
  std::map<AttemptId, Granted> granted_;
  std::map<std::string, std::vector<JobId>> after_;
  std::map<std::uint64_t, core::TreeConfig> files_;  // By revision.
  std::map<std::string, core::QueueConfig> queues_;
  std::map<std::string, core::QueueRecord> leaves_;
  std::vector<core::Cordon> cordons_;
  std::map<std::string, core::Routing> asked_;  // By the job's key.
  core::DeploymentRecord deployment_;
  // For each routing key, the highest ramp that has left it out, and the lowest that has taken it.
  std::map<std::string, std::pair<float, float>> seen_between_;
  std::optional<Promise> promise_;  // As the last step left it.
  AttemptId next_attempt_{};
  std::set<AttemptId> victims_;
  std::set<JobId> acknowledged_;
  std::map<JobId, std::uint64_t> published_;
  std::set<AttemptId> given_back_;
  std::set<AttemptId> started_;
  std::set<std::tuple<JobId, TaskIndex, std::uint32_t>> started_runs_;
  std::map<std::uint64_t, MonoTime> renewed_at_;
  std::set<std::uint64_t> leaving_;
  std::set<std::string> dead_;                  // Members of fleets.
  std::set<std::string> changed_by_hand_;       // Workers, in the batch that is filling.
  std::set<std::string> taking_work_;           // When the last batch was sealed.
  std::map<std::string, core::BlobKey> needs_;  // By the job's key.
  std::set<std::pair<core::BlobKey, std::uint64_t>> fetched_;  // By a WorkerId, since the load.
  bool held_room_ = false;
  MonoTime loaded_at_;
  std::uint64_t trace_ = 0;
  std::map<std::string, int> marks_;
};

}  // namespace muster::simulation
