#pragma once

#include <cstddef>
#include <set>

#include "core/parts.h"

namespace muster::core {

// One placement pass. Tasks that have preempted others get the room that was made for them. Then
// ready tasks take free room in the tree's order, each on its best fit; one that fits nowhere
// blocks only its own lane. Room that is still free steals prefetched work, and what is still
// waiting is prefetched.
class Matcher {
 public:
  explicit Matcher(Core::Parts& parts)
      : now_(parts.now.mono),
        shapes_(parts.shapes),
        tree_(parts.tree),
        jobs_(parts.jobs),
        roster_(parts.roster),
        preemptor_(parts.preemptor),
        next_attempt_(parts.counters.next_attempt),
        budget_(parts.config.grants_per_step) {}

  // Returns false if the budget of grants ran out first.
  bool Run();

 private:
  void Assign(Worker& worker, const LaneEntry& head, bool prefetch);

  void FillSlots();
  void Steal();
  void RecallOutranked();
  void RecallOutrankedBy(const Job& job, const Group& group);
  void Prefetch();
  Worker* PrefetchTarget(const Group& group, const std::set<WorkerKind>& closed);
  [[nodiscard]] bool CanWaitOn(const Worker& worker, const Group& group) const;

  const MonoTime now_;
  const Shapes& shapes_;
  Tree& tree_;
  JobBook& jobs_;
  Roster& roster_;
  Preemptor& preemptor_;
  AttemptId& next_attempt_;
  std::size_t budget_;
};

}  // namespace muster::core
