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
#include "core/placement/worker_index.h"
#include "core/timers.h"
#include "core/workers/worker.h"

namespace muster::core {

// The workers, their leases, and the attempts that they hold.
class Roster {
 public:
  Roster(const Config& config, const Now& now, Shapes& shapes, Tree& tree, JobBook& jobs)
      : config_(config),
        now_(now),
        shapes_(shapes),
        tree_(tree),
        jobs_(jobs),
        stepped_at_(now.mono - config.lease) {}

  // Membership (membership.cc).
  // The jobs of its attempts must be in memory. It gets a whole lease in which to come back.
  void Restore(WorkerRecord record);
  void OnSync(SessionId session, Sync sync);
  void OnDisconnect(SessionId session);
  Result<WorkerView> Change(const std::string& name, const WorkerChange& change);
  void FireTimers();
  [[nodiscard]] MonoTime NextLeaseCheck() const;
  [[nodiscard]] WallTime NextTimer() const { return timers_.Next(); }

  // Attempts (holding.cc).
  void Assign(Worker& worker, Job& job, Group& group, AttemptId id, bool prefetch);
  void Recall(Worker& worker, AttemptId id);
  // Recalls the newest prefetched attempts, until no more than `keep` are left.
  void RecallBeyond(Worker& worker, std::size_t keep);
  void Stop(Worker& worker, AttemptId id, StopCause cause);
  // Holds room for a task that has preempted others, or lets it go.
  void Claim(Worker& worker, const Resources& resources, int sign);
  // Takes all of a job's attempts off its queue, or puts them back on.
  void ChargeAll(Job& job, int sign);
  // Ends an attempt as if the worker had reported it.
  void Abort(Worker& worker, Report report);

  // Reading and writing out (roster.cc).
  void Flush(Changes& changes);
  [[nodiscard]] WorkerRecord RecordOf(const Worker& worker) const;
  // All of them if the name is empty.
  [[nodiscard]] std::vector<WorkerView> Views(const std::string& name) const;
  [[nodiscard]] bool AnySuits(const Shape& shape) const;

  Worker& operator[](WorkerId id) { return workers_.at(id); }
  const Worker& operator[](WorkerId id) const { return workers_.at(id); }
  // Null if it has been forgotten.
  Worker* Find(WorkerId id);
  [[nodiscard]] const absl::btree_map<std::string, WorkerId>& by_name() const { return by_name_; }
  [[nodiscard]] const WorkerIndex& index() const { return index_; }
  [[nodiscard]] const absl::btree_set<WorkerId>& prefetchers() const { return prefetchers_; }
  [[nodiscard]] const Tally<std::int32_t>& prefetched_priorities() const {
    return prefetched_priorities_;
  }

 private:
  friend class Audit;

  struct Timer {
    enum class Kind : std::uint8_t { kDrainDeadline, kForget };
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
  void SetDrainDeadline(Worker& worker, std::optional<WallTime> deadline);
  void Lose(Worker& worker, const std::string& why);
  void Forget(Worker& worker);

  // holding.cc
  void Hold(Worker& worker, AttemptId id, const Attempt& attempt, int sign);
  void Account(Worker& worker, AttemptId id, const Attempt& attempt, int sign);
  void MarkInTree(const Attempt& attempt, int sign);
  void SetSlot(Worker& worker, AttemptId id, Attempt& attempt, bool has_slot);
  std::optional<Attempt> Remove(Worker& worker, AttemptId id);
  void OnStarted(Worker& worker, AttemptId id);
  void OnFinished(Worker& worker, Report report);
  void OnGivenBack(Worker& worker, AttemptId id);
  void OnLost(Worker& worker, AttemptId id, const std::string& why);
  void MirrorSlots(Worker& worker);

  // roster.cc
  void Touch(Worker& worker);
  Orders& OrdersFor(Worker& worker);
  [[nodiscard]] static WorkerView View(const Worker& worker);

  const Config& config_;
  const Now& now_;
  Shapes& shapes_;
  Tree& tree_;
  JobBook& jobs_;

  absl::node_hash_map<WorkerId, Worker> workers_;  // Iterate `by_name_` instead.
  absl::btree_map<std::string, WorkerId> by_name_;
  absl::flat_hash_map<SessionId, WorkerId> by_session_;
  WorkerId next_id_{};
  WorkerIndex index_;
  absl::btree_set<WorkerId> prefetchers_;  // Workers that hold prefetched attempts.
  Tally<std::int32_t> prefetched_priorities_;

  Timers<MonoTime, WorkerId> leases_;
  Timers<WallTime, Timer> timers_;
  MonoTime stepped_at_;  // At first long ago, since loading is a stall too.
  MonoTime stall_ended_at_;

  std::vector<WorkerId> dirty_;
  std::vector<WorkerId> with_orders_;
  std::vector<std::string> forgotten_;
  std::vector<Orders> last_orders_;  // For streams that are ending.
};

}  // namespace muster::core
