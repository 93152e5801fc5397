#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "core/commands.h"
#include "core/config.h"
#include "core/jobs/job_book.h"
#include "core/placement/locality.h"
#include "core/placement/worker_index.h"
#include "core/timers.h"
#include "core/workers/nodes.h"
#include "core/workers/worker.h"

namespace muster::core {

// The workers, their leases, and the attempts that they hold.
class Roster {
 public:
  Roster(const Config& config, const Now& now, Shapes& shapes, Tree& tree, Deployments& deployments,
         JobBook& jobs)
      : config_(config),
        now_(now),
        shapes_(shapes),
        tree_(tree),
        deployments_(deployments),
        jobs_(jobs),
        index_(shapes),
        stepped_at_(now.mono - config.lease) {}

  // Membership (membership.cc).
  // The jobs of its attempts must be in memory. It gets a whole lease in which to come back.
  void Restore(WorkerRecord record);
  void OnSync(SessionId session, Sync sync);
  void OnDisconnect(SessionId session);
  // Answers a hello by ending the stream.
  void TurnAway(SessionId session, Result<> status);
  // Ends its stream with no error, loses any tasks that it holds, and forgets it.
  void Dismiss(Worker& worker, const std::string& why);
  [[nodiscard]] bool Knows(SessionId session) const { return by_session_.contains(session); }
  // After a restart, until every stored worker is back or lost.
  [[nodiscard]] bool IsInGrace() const { return awaited_ > 0; }
  void FireTimers();
  [[nodiscard]] MonoTime NextLeaseCheck() const;
  [[nodiscard]] WallTime NextTimer() const;

  // Operators' commands (closing.cc).
  Result<WorkerView> Change(const std::string& name, const WorkerChange& change);
  Result<std::vector<WorkerView>> Change(const Labels& labels, const WorkerChange& change);
  void SetRetiring(Worker& worker, bool retiring);
  // Before any worker.
  void RestoreCordons(std::vector<Cordon> cordons) { cordons_ = std::move(cordons); }

  // Grants (granting.cc).
  // For the group's next task, or the whole of a gang. It takes an id for each seat.
  void Start(Job& job, Group& group, const Seats& seats, AttemptId& next_attempt);
  void Prefetch(Worker& worker, const Contender& task, AttemptId id);
  // Exclusive tasks are charged for their whole workers, which is known only with the seats.
  [[nodiscard]] bool QuotaAllows(const Job& job, const Seats& seats) const;
  // Moves the seat to a worker that fits as well, if that has more of the task's inputs.
  void PreferInputs(const Contender& task, Seat& seat) const;

  // Attempts (holding.cc).
  void Recall(Worker& worker, AttemptId id);
  // Recalls the newest prefetched attempts, until no more than `keep` are left.
  void RecallBeyond(Worker& worker, std::size_t keep);
  // Recalls the prefetched attempts that would now go to another version.
  void RecallMisrouted(Worker& worker);
  // The rest of its gang too, if it is in one.
  void Stop(Worker& worker, AttemptId id, StopCause cause);
  // Holds room for a task that has preempted others, or lets it go.
  void Claim(Worker& worker, const Resources& resources, int sign);
  // What is prefetched there would take the room, so it is recalled.
  void SetHold(Worker& worker, std::optional<Hold> hold);
  // Takes all of a job's attempts off its queue, or puts them back on.
  void ChargeAll(Job& job, int sign);
  // Ends an attempt as if the worker had reported it.
  void Abort(Worker& worker, Report report);

  // Reading and writing out (roster.cc).
  void Flush(Changes& changes);
  [[nodiscard]] WorkerRecord RecordOf(const Worker& worker) const;
  // All of them if the name is empty.
  [[nodiscard]] std::vector<WorkerView> Views(const WorkerQuery& query) const;
  // With no demand.
  [[nodiscard]] PoolView Census() const;

  Worker& operator[](WorkerId id) { return workers_.at(id); }
  const Worker& operator[](WorkerId id) const { return workers_.at(id); }
  // Null if it has been forgotten.
  Worker* Find(WorkerId id);
  [[nodiscard]] const Worker* Find(WorkerId id) const;
  [[nodiscard]] const absl::btree_map<std::string, WorkerId>& by_name() const { return by_name_; }
  Nodes& nodes() { return nodes_; }
  WorkerIndex& index() { return index_; }
  [[nodiscard]] const WorkerIndex& index() const { return index_; }
  [[nodiscard]] const std::vector<Cordon>& cordons() const { return cordons_; }
  // Rises whenever a worker or an attempt may have changed.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] const Tally<ShapeId>& prefetched_shapes() const { return prefetched_shapes_; }
  [[nodiscard]] const absl::btree_set<WorkerId>& prefetchers() const { return prefetchers_; }
  [[nodiscard]] const Tally<std::int32_t>& prefetched_priorities() const {
    return prefetched_priorities_;
  }

 private:
  friend class Audit;

  struct Timer {
    enum class Kind : std::uint8_t { kDrainDeadline, kEnable };
    Kind kind = Kind::kDrainDeadline;
    WorkerId worker{};

    auto operator<=>(const Timer&) const = default;
  };

  // membership.cc
  Worker& Add(const std::string& name);
  Result<> Greet(SessionId session, Hello hello);
  Result<> CheckClaim(Worker& worker, const Hello& hello) const;
  void Reconcile(Worker& worker, std::vector<AttemptId> held);
  void Hangup(Worker& worker, std::optional<Result<>> status);
  void ArmLease(Worker& worker);
  void SetCounted(Worker& worker, bool counted);
  void SetProfile(Worker& worker, WorkerProfile profile);
  void SetLabelled(const Worker& worker, bool labelled);
  void Lose(Worker& worker, const std::string& why);
  void Forget(Worker& worker);

  // closing.cc
  void SetDeadline(Worker& worker, Timer::Kind kind, std::optional<WallTime> deadline);
  void FireDeadlines();
  void SetAside(Worker& worker, const std::string& fault);
  [[nodiscard]] const Cordon* CordonOf(const Worker& worker) const;
  std::vector<WorkerView> Recheck(const Labels& labels);

  // granting.cc
  void Assign(Worker& worker, Job& job, Group& group, AttemptId id, Attempt attempt);
  [[nodiscard]] std::shared_ptr<const Rendezvous> RendezvousOf(const Job& gang) const;
  void Announce(Worker& worker, const Job& job, AttemptId id, const Attempt& attempt,
                const std::shared_ptr<const Rendezvous>& gang);
  bool AnnounceAgain(Worker& worker, AttemptId id, const Attempt& attempt);

  // holding.cc
  void Book(Worker& worker, AttemptId id, const Attempt& attempt, int sign);
  void StopOne(Worker& worker, AttemptId id, StopCause cause);
  void StopAll(const Job& job, StopCause cause);
  void Account(Worker& worker, AttemptId id, const Attempt& attempt, int sign);
  void MarkInTree(const Attempt& attempt, int sign);
  void SetSlot(Worker& worker, AttemptId id, Attempt& attempt, bool has_slot);
  // It consumes the outcome. With none, the attempt never started.
  void Remove(Worker& worker, AttemptId id, Outcome* outcome, bool cancelled);
  void OnStarted(Worker& worker, AttemptId id);
  void OnFinished(Worker& worker, Report& report);
  void OnGivenBack(Worker& worker, AttemptId id);
  void OnLost(Worker& worker, AttemptId id, const std::string& why);
  void MirrorSlots(Worker& worker);

  // roster.cc
  void Touch(Worker& worker);
  // After any change to its room or its state.
  void Reindex(Worker& worker);
  Orders& OrdersFor(Worker& worker);
  [[nodiscard]] WorkerView View(const Worker& worker) const;
  [[nodiscard]] std::vector<Occupant> OccupantsOf(const Worker& worker) const;

  const Config& config_;
  const Now& now_;
  Shapes& shapes_;
  Tree& tree_;
  Deployments& deployments_;
  JobBook& jobs_;

  absl::node_hash_map<WorkerId, Worker> workers_;  // Iterate `by_name_` instead.
  absl::btree_map<std::string, WorkerId> by_name_;
  absl::flat_hash_map<SessionId, WorkerId> by_session_;
  WorkerId next_id_{};
  WorkerIndex index_;
  Nodes nodes_;
  Locality locality_;
  std::int64_t awaited_ = 0;
  absl::btree_set<WorkerId> prefetchers_;  // Workers that hold prefetched attempts.
  Tally<std::int32_t> prefetched_priorities_;
  Tally<ShapeId> prefetched_shapes_;
  absl::btree_map<std::pair<std::string, std::string>, absl::btree_set<WorkerId>> by_label_;
  std::vector<Cordon> cordons_;
  bool cordons_changed_ = false;
  PoolView census_;
  std::uint64_t changes_ = 0;

  Timers<MonoTime, WorkerId> leases_;
  Timers<WallTime, Timer> timers_;
  Timers<WallTime, WorkerId> archive_;  // Lost workers, by when they are forgotten.
  MonoTime stepped_at_;                 // At first long ago, since loading is a stall too.
  MonoTime stall_ended_at_;

  std::vector<Worker*> dirty_;
  std::vector<Orders> orders_;
  std::vector<Worker*> with_orders_;  // Whose those are; null if it has been forgotten.
  std::vector<std::string> forgotten_;
  std::vector<Orders> last_orders_;  // For streams that are ending.
};

}  // namespace muster::core
