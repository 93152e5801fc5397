#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/jobs/job.h"
#include "core/queues/tree.h"

namespace muster::core {

// Files ready groups in the lanes, and divides a lane that a ramp has forked between its sides.
//
// A change of routing visits no task. It empties the lanes of the sides, which are then filled from
// the front of the forked lane, and each group from its own front, only until both sides have a
// few tasks in hand. So their heads are exact, and a sweep stays a range until it runs.
class Sorter {
 public:
  Sorter(const Config& config, Tree& tree, const Routes& routes, Jobs& jobs)
      : config_(config), tree_(tree), routes_(routes), jobs_(jobs) {}

  void List(Job& job, Group& group);
  void Unlist(Job& job, Group& group);
  // After any change to the tasks of a group that stays listed.
  void Refile(Job& job, Group& group);
  // Before tasks join its arrival line.
  void Unsort(Job& job, Group& group);
  // After a change to the deployment's routes.
  void Reroute(const std::string& deployment);

  // If one side gets few tasks or none, the search for them is spread over steps.
  void BeginStep();
  void CatchUp();
  [[nodiscard]] bool IsBehind() const {
    return !unfinished_.empty() || !thirsty_.empty() || !discarded_.empty();
  }

 private:
  friend class Audit;

  using LaneId = std::pair<LeafId, LaneKey>;
  // A forked lane that still has groups from before the change.
  struct Frontier {
    Leaf* leaf = nullptr;
    std::optional<LaneEntry> last;  // This and all before it have been sorted.
  };

  void Sort(const Job& job, const Group& group, Sorted& sorted);
  void ListSide(Job& job, const Group& group, Side side, const TaskSet& tasks);
  // Returns false if the budget ran out first.
  bool Advance(const LaneId& lane);
  [[nodiscard]] LaneKey SideOf(LaneKey forked, Side side) const;

  const Config& config_;
  Tree& tree_;
  const Routes& routes_;
  Jobs& jobs_;

  std::map<LaneId, Frontier> frontiers_;
  absl::btree_set<LaneId> thirsty_;                          // Frontiers that may have to advance.
  absl::btree_set<std::pair<JobId, TaskIndex>> unfinished_;  // Groups that the budget cut short.
  std::vector<Lanes::Lane> discarded_;                       // Even to free a long one takes time.
  std::int64_t budget_ = static_cast<std::int64_t>(config_.keys_per_step);
};

}  // namespace muster::core
