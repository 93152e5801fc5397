#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/fleets/reconcile.h"
#include "core/workers/worker.h"

namespace muster::core {

// A fleet and a version: the workers between which a task may be moved for the sake of its node.
using Crew = std::pair<std::string, Target>;

struct Node : NodeLoad {
  using Rank = std::tuple<std::int64_t, std::int64_t, std::uint64_t>;
  using Order = absl::btree_map<Rank, const Node*>;

  std::uint64_t number = 0;
  std::int64_t used_cpu_millis = 0;  // By the workers of fleets. Others pay nothing for the count.
  std::map<Crew, absl::btree_map<WorkerId, const Worker*>> with_room;

  [[nodiscard]] Rank rank() const { return {used_cpu_millis, workers, number}; }
};

// The machines that workers run on. Each count follows each change, so none is ever made afresh.
class Nodes {
 public:
  // For a worker that is there or is starting there, as it comes and goes.
  Node& Enter(const std::string& name);
  void Leave(Node& node);

  // Call this after any change to a fleet's worker, and with `is_present` false before it leaves.
  void Update(Worker& worker, bool is_present);

  // Of the workers of that seat's crew, one on the most used node that has room, or on the least.
  [[nodiscard]] Seat Choose(const Worker& best_fit, Seat seat, const Shape& task,
                            Scheduling scheduling) const;

 private:
  friend class Audit;

  void File(const Node& node, bool filed);

  std::map<std::string, Node> nodes_;
  std::map<Crew, Node::Order> orders_;  // The nodes on which each has room.
  std::uint64_t next_number_ = 0;
};

}  // namespace muster::core
