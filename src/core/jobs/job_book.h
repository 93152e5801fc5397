#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <absl/container/btree_set.h>

#include "core/changes.h"
#include "core/commands.h"
#include "core/config.h"
#include "core/jobs/job.h"
#include "core/jobs/sorter.h"
#include "core/queues/tree.h"
#include "core/timers.h"

namespace muster::core {

// The jobs in memory, whose tasks it lines up in the tree. It knows nothing of
// workers beyond where each task is placed.
//
// A job leaves memory only after the store has its latest state. So whoever finds no job here can
// trust the store, and load it from there.
class JobBook {
 public:
  JobBook(const Config& config, const Now& now, Shapes& shapes, Owners& owners, Tree& tree,
          Deployments& deployments)
      : config_(config),
        now_(now),
        owners_(owners),
        tree_(tree),
        deployments_(deployments),
        routes_(now, shapes, deployments) {}

  // Loading (residence.cc).
  void RestoreQueue(QueueRecord record);
  // `placed` tasks must then be handed to RestorePlaced.
  Job& Restore(StoredJob&& stored, const std::vector<TaskIndex>& placed = {});
  void RestorePlaced(Job& job, TaskIndex task, Placed placed, bool started);
  void Expire(JobRecord record);
  void Flush(Changes& changes);
  void Committed(std::uint64_t batch);

  // Users' commands (lifecycle.cc).
  Result<> CheckRoomFor(const std::string& queue, std::int64_t tasks, bool held);
  Result<JobId> Submit(NewJob&& submitted, JobId& next_id);
  // Ends those of `tasks` that no worker holds, and returns how many that was.
  std::uint32_t Close(Job& job, TaskRange tasks, TaskState state, const Outcome& outcome);
  // A finished job goes to `queue`, and any other stays where it is.
  Result<std::uint32_t> Retry(Job& job, const RetryChoice& choice,
                              const std::vector<Dependency>& waiting_on, const std::string& queue);
  void TellDependants(JobId id, bool succeeded);
  // Returns false if the budget ran out first.
  bool FireTimers(std::size_t budget);
  // However short its start deadline, a job gets one pass of the matcher. Call this after that.
  // Returns whether it closed any, which may make room in a ready queue.
  bool EndStep();

  // Attempts (attempts.cc).
  // The group's next task for that version.
  TaskIndex Take(Job& job, Group& group, const std::string& version, Placed placed);
  void NoteStarted(JobId id, TaskIndex task);
  // The attempt never started.
  void GiveBack(JobId id, TaskIndex task, bool cancelled);
  struct Ending {
    AttemptId attempt{};
    const WorkerProfile& worker;
    Outcome& outcome;  // It is moved from.
    const Resources& resources;
    bool was_running = false;  // NoteStarted was called for it.
    bool cancelled = false;
    bool is_echo = false;  // Of a loss of its worker that has been counted.
  };
  void End(JobId id, TaskIndex task, const Ending& ending);

  // Builds (builds.cc).
  // Adds the one task of `action`. A build that has closed goes to its queue, and an open one
  // stays.
  Result<TaskIndex> Extend(Job& job, NewJob action);
  // It takes no more tasks, and closes as soon as it has none left.
  void CancelBuild(Job& job);
  [[nodiscard]] const absl::btree_set<JobId>& open_builds() const { return open_builds_; }

  // Gangs (gangs.cc).
  // For a gang that is about to be granted.
  void ChoosePort(Job& job);
  // Notes why its members are to be stopped.
  void Break(Job& job, Reason reason);

  // Versions (routing.cc).
  // After a change to the deployment.
  void Reroute(const std::string& deployment);
  // For a job with --pin that is about to be granted.
  void PinOnce(Job& job, const std::string& version);

  // The tree (queueing.cc).
  // For each attempt, as it comes and goes.
  void Charge(Job& job, const Resources& resources, int sign);
  Result<> CheckMove(Job& job, const std::string& queue);
  // It must be charged for no attempt meanwhile.
  void Move(Job& job, const std::string& queue);
  std::vector<PlanStep> ApplyTree(const TreeChange& change, AttemptId next_attempt);

  // The arrival line (admission.cc).
  // Fills ready queues from their arrival lines. Returns whether any task became ready.
  bool Admit();
  [[nodiscard]] std::optional<ParkedQuery> WantedParked() const;
  // `found` is the whole answer to the query. Those jobs must be in memory by now.
  void Unpark(const ParkedQuery& query, const std::vector<Rank>& found);
  void Unpark(Job& job);

  Job* Find(JobId id) { return jobs_.Find(id); }
  [[nodiscard]] const Job* Find(JobId id) const { return jobs_.Find(id); }
  Job& operator[](JobId id) { return jobs_.at(id); }

  [[nodiscard]] const Routes& routes() const { return routes_; }
  Sorter& sorter() { return sorter_; }
  [[nodiscard]] WallTime NextTimer() const { return timers_.Next(); }
  [[nodiscard]] std::uint64_t batch() const { return batch_; }
  // The groups that have entered a lane since this was last called.
  std::vector<LaneEntry> TakeNewcomers() { return std::exchange(newcomers_, {}); }

 private:
  friend class Audit;

  struct Timer {
    enum class Kind : std::uint8_t { kDelay, kStartDeadline, kBackoff, kLinger };
    Kind kind = Kind::kDelay;
    JobId job{};
    TaskIndex task = 0;

    auto operator<=>(const Timer&) const = default;
  };

  // residence.cc
  void AddGroup(Job& job, const GroupRecord& record);
  // For a job that has its record, its ledger and its groups. A finished one has no leaf.
  void LineUp(Job& job, Leaf* leaf, const TaskSet& pending, bool is_ready);
  void Touch(Job& job);
  void TouchCounts(Job& job);
  void Evict(Job& job);

  // lifecycle.cc
  [[nodiscard]] Result<> CheckShape(const Policy& policy, const Routing& routing) const;
  Result<> CheckRoomIn(Leaf& leaf, std::int64_t tasks, bool held);
  void Record(Job& job, TaskEvent&& event);
  void CloseRanges(Job& job, const std::vector<TaskRange>& ranges, TaskState state,
                   const Outcome& outcome);
  void CloseUnstarted(Job& job, TaskRange tasks);
  void ChangePolicy(const Job& job, Group& group, const RetryChoice& choice);
  void Watch(const Job& job);
  void Unwatch(const Job& job);
  void ReleaseIfFree(Job& job);
  void FinishIfDone(Job& job);
  void Finish(Job& job, WallTime at);
  void Reopen(Job& job, const TaskSet& tasks);

  // builds.cc
  void NoteAction(Job& job, TaskIndex task, NewJob& action) const;
  // For a build whose tasks have all ended. Returns whether it stays open.
  bool Linger(Job& job);
  void DropEndedGroups(Job& job);

  // gangs.cc
  // For a gang whose members have all ended. Returns whether it runs again.
  bool RestartGang(Job& job);

  // routing.cc
  Route& AcquireRoute(const Group& group, const Routing& routing);
  void AcquireRoutes(Job& job);
  // After a change to its policies or its pin.
  void RenewRoutes(Job& job);
  void CountRouting(const Job& job, int sign);
  void Inherit(Job& job, const Routing& dependency);
  void Inherit(Job& job, const std::vector<Dependency>& dependencies);

  // queueing.cc
  void Attach(Job& job, Leaf& leaf);
  void Detach(Job& job);
  [[nodiscard]] Precedence PrecedenceOf(const Job& job) const;
  void SetListed(Job& job, Group& group, bool listed);
  void SetListed(Job& job, bool listed);
  void Relist(Job& job);
  void Sweep();

  // attempts.cc
  void Requeue(Job& job, TaskIndex task);
  void NoteWait(const Job& job, TaskIndex task, WallTime started_at);
  // Returns whether it counts for or against a canary.
  bool NoteEvidence(const Job& job, TaskIndex task, const Ending& ending);

  // admission.cc
  // Every change to a group's `pending` or `ready` is followed by this, with what they were.
  struct Before {
    explicit Before(const Group& group) : ready(group.ready), arriving(group.arriving()) {}
    std::uint32_t ready;
    std::uint32_t arriving;
  };
  void Recount(Job& job, Group& group, Before before);
  void UpdateLine(const Job& job);
  bool Admit(Leaf& leaf);
  // Whether all of it would be admitted next, and so need not join the arrival line.
  [[nodiscard]] static bool MayGoStraightIn(const Job& job, const Leaf& leaf);
  void Park(Job& job);
  void CountParked(Job& job, std::int64_t sign);

  const Config& config_;
  const Now& now_;
  Owners& owners_;
  Tree& tree_;
  Deployments& deployments_;

  Jobs jobs_;
  // Jobs that come together tend to be alike.
  std::shared_ptr<const Policy> last_policy_;
  std::optional<RouteId> last_route_;  // With that policy.
  Routes routes_;
  Sorter sorter_{config_, tree_, routes_, jobs_};

  std::map<LeafId, Leaf*> backed_up_;  // Leaves that may have tasks to admit, or jobs to park.
  std::vector<LaneEntry> newcomers_;
  std::uint64_t turns_ = 0;
  // It starts anywhere, so that two servers on one machine are unlikely to agree.
  std::uint64_t ports_ = now_.wall.time_since_epoch().count();
  Timers<WallTime, Timer> timers_;
  absl::btree_set<std::pair<JobId, JobId>> dependants_;  // (dependency, job that waits on it)
  std::uint64_t step_ = 1;
  std::vector<JobId> on_last_chance_;
  std::deque<JobId> finished_;  // Whose dependants are yet to be told.
  absl::btree_set<JobId> open_builds_;

  std::uint64_t batch_ = 1;  // The one that is filling.
  std::vector<JobId> dirty_jobs_;
  std::vector<GroupRecord> dirty_groups_;
  Histogram waits_;

  std::deque<std::pair<std::uint64_t, JobId>> evictions_;  // Due once that batch is committed.
};

}  // namespace muster::core
