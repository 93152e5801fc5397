#pragma once

#include <cstddef>

#include <absl/container/flat_hash_set.h>

#include "core/parts.h"
#include "core/queues/walk.h"

namespace muster::core {

// One placement pass. Tasks that have preempted others get the room that was made for them. Then
// ready tasks take free room in the tree's order, each on its best fit; one that fits nowhere
// blocks only its own lane, and may get room reserved. Room that is still free steals prefetched
// work, and what is still waiting is prefetched.
class Matcher {
 public:
  explicit Matcher(Core::Parts& parts)
      : now_(parts.now.mono),
        shapes_(parts.shapes),
        tree_(parts.tree),
        jobs_(parts.jobs),
        roster_(parts.roster),
        preemptor_(parts.preemptor),
        reserver_(parts.reserver),
        fleets_(parts.fleets),
        next_attempt_(parts.counters.next_attempt),
        budget_(parts.config.grants_per_step) {}

  // Returns false if a budget ran out first.
  bool Run();

 private:
  using ClassSet = absl::flat_hash_set<const WorkerIndex::Class*>;

  std::optional<Contender> Next(Walk& walk);
  void FillSlots();
  void WalkReadyTasks();
  // Corrects seats that were found with no regard to who is asking.
  void RespectReservation(const Contender& task, std::optional<Seats>& seats);
  void Steal();
  void RecallOutranked();
  void RecallOutrankedBy(const Job& job, const Group& group);
  void Prefetch();
  Worker* PrefetchTarget(const Contender& task, const ClassSet& closed);
  [[nodiscard]] bool CanWaitOn(const Worker& worker, const Contender& task) const;

  const MonoTime now_;
  const Shapes& shapes_;
  Tree& tree_;
  JobBook& jobs_;
  Roster& roster_;
  Preemptor& preemptor_;
  Reserver& reserver_;
  const Fleets& fleets_;
  AttemptId& next_attempt_;
  std::size_t budget_;
};

}  // namespace muster::core
