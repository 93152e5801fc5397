#pragma once

#include <cstddef>
#include <set>

#include "core/jobs/job_book.h"
#include "core/workers/roster.h"

namespace muster::core {

// One placement pass. Lane heads take free room in order of rank, each on its best fit; a head
// that fits nowhere blocks only its own lane. Room that is still free then steals prefetched
// work, and what is still waiting is prefetched.
class Matcher {
 public:
  Matcher(const Shapes& shapes, JobBook& jobs, Roster& roster, AttemptId& next_attempt,
          std::size_t budget)
      : shapes_(shapes),
        jobs_(jobs),
        roster_(roster),
        next_attempt_(next_attempt),
        budget_(budget) {}

  // Returns false if the budget of grants ran out first.
  bool Run();

 private:
  template <typename Visit>
  void ForEachHead(Visit visit);

  void FillSlots();
  void Steal();
  void RecallOutranked();
  void Prefetch();
  Worker* PrefetchTarget(const Group& group, const std::set<WorkerKind>& closed);
  [[nodiscard]] bool CanWaitOn(const Worker& worker, const Group& group) const;

  const Shapes& shapes_;
  JobBook& jobs_;
  Roster& roster_;
  AttemptId& next_attempt_;
  std::size_t budget_;
};

}  // namespace muster::core
