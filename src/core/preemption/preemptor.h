#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/preemption/victims.h"
#include "core/workers/roster.h"

namespace muster::core {

// Gives queues their guarantees back. A task that preempts gets a claim on a worker, which holds
// the room and the quota for it while its victims end.
//
// Claims are not stored. After a restart the victims still end, and the room goes by the tree's
// order, which favours a queue that is under its guarantee.
class Preemptor {
 public:
  Preemptor(const Now& now, Shapes& shapes, Owners& owners, Tree& tree, JobBook& jobs,
            Roster& roster)
      : now_(now), shapes_(shapes), owners_(owners), tree_(tree), jobs_(jobs), roster_(roster) {}

  // Guarantees (preemptor.cc).
  // A few times a second, looks for queues that have been short, or over, for their delay.
  void Watch();
  [[nodiscard]] MonoTime NextRound() const;

  // Claims (claims.cc).
  // Grants those that now fit, and drops those that never will.
  void ServeClaims(AttemptId& next_attempt, std::size_t& budget);

  // Maxima that were lowered (maxima.cc).
  void RecallBeyondMaxima();

 private:
  friend class Audit;

  struct Ask {
    const Leaf& leaf;
    ShapeId shape{};
    std::int32_t priority = 0;
    Reach reach;
  };
  struct Eviction {
    Seats seats;
    Victims victims;
  };
  struct Claim {
    Leaf* leaf = nullptr;
    JobId job{};
    TaskIndex group = 0;
    LaneKey lane;
    Seats seats;
    std::vector<Placed> awaited;  // The attempts whose room or quota it needs.
  };

  // preemptor.cc
  [[nodiscard]] bool IsNeeded() const;
  [[nodiscard]] std::uint64_t Changes() const { return tree_.changes() + roster_.changes(); }
  [[nodiscard]] bool IsShort(const Leaf& leaf) const;
  bool Reclaim(Leaf& leaf);
  bool ReclaimFor(Leaf& leaf, const LaneKey& lane, const LaneEntry& entry);
  bool RecallToReclaim(Leaf& leaf);
  [[nodiscard]] std::optional<Ask> AskOf(const Leaf& leaf, ShapeId shape,
                                         std::int32_t priority) const;

  // evictions.cc
  std::optional<Eviction> FindEviction(const Ask& ask);
  std::optional<Eviction> FindEvictionOn(std::string_view side, const Ask& ask,
                                         const Victims& anywhere);
  bool AddSeat(const Ask& ask, ShapeId member, std::vector<const Worker*>& workers,
               const Victims& anywhere, Eviction& eviction);
  // What must end on the worker, besides the eviction's victims, for one more seat there.
  std::optional<Victims> MakeRoom(const Ask& ask, const Shape& member, const Worker& worker,
                                  const Eviction& eviction);
  [[nodiscard]] Room RoomAfter(const Worker& worker, const Victims& victims,
                               const Seats& seats) const;
  [[nodiscard]] std::vector<std::int64_t> ClaimedGpusOn(const Worker& worker) const;
  void AddCandidates(const Ask& ask, const Worker& worker, Victims& candidates);
  [[nodiscard]] Victim VictimOf(const Worker& worker, AttemptId id, const Attempt& attempt) const;
  // Null if the attempt must not be preempted by anyone.
  [[nodiscard]] const Leaf* LeafIfPreemptible(AttemptId id, const Attempt& attempt) const;

  // claims.cc
  void Stake(Claim claim, const Victims& victims);
  void AwaitRoom(Claim& claim);
  void AwaitQuota(Claim& claim);
  void Hold(const Claim& claim, int sign);
  [[nodiscard]] bool Stands(const Claim& claim) const;
  // Returns whether the claim is over.
  bool Serve(Claim& claim, AttemptId& next_attempt, std::size_t& budget);

  // maxima.cc
  void EnforceMax(Queue& queue);

  const Now& now_;
  Shapes& shapes_;
  Owners& owners_;
  Tree& tree_;
  JobBook& jobs_;
  Roster& roster_;

  std::vector<Claim> claims_;
  Tally<std::tuple<JobId, TaskIndex, ShapeId>> claimed_;  // By group.
  Tally<JobId> counted_jobs_;  // Those that a claim makes count against limits on jobs.
  MonoTime next_round_;
  // Until something changes, a round can do nothing new before this.
  MonoTime due_;
  std::uint64_t changes_seen_ = 0;
  std::uint64_t round_ = 1;
  std::int64_t visits_left_ = 0;  // To attempts, in this round.
};

}  // namespace muster::core
