// Checks the counts of nodes, and that the members of fleets agree with the workers.
#include "core/audit/audit.h"

namespace muster::core {

Result<> Audit::RecountFleets(const Core::Parts& parts) {
  const Roster& roster = parts.roster;
  std::map<std::string, Node> sums;
  std::int64_t awaited = 0;
  for (const auto& [id, worker] : roster.workers_) {
    awaited += worker.is_awaited ? 1 : 0;
    if (worker.status.lost_at) continue;
    Node& node = sums[worker.profile->node];
    ++node.workers;
    if (!worker.is_in_fleet) continue;
    const Enrolled* member = parts.fleets.Find(worker.profile->name);
    MUSTER_AUDIT(member != nullptr && member->worker == id &&
                 member->record.phase == MemberPhase::kUp);
    node.used_cpu_millis += worker.kind.capacity.cpu_millis - worker.free.cpu_millis;
    if (worker.TakesWork() && worker.free.cpu_millis > 0)
      node.with_room[{worker.kind.fleet, worker.kind.target}][id] = &worker;
  }
  for (const auto& [name, fleet] : parts.fleets.fleets_) {
    for (const auto& [worker, member] : fleet.members) {
      MUSTER_AUDIT(fleet.record.templates.contains(member.record.made_from));
      if (member.record.phase < MemberPhase::kUp && !member.record.node.empty())
        ++sums[member.record.node].workers;
    }
  }
  MUSTER_AUDIT(awaited == roster.awaited_ && sums.size() == roster.nodes_.nodes_.size());
  std::map<Crew, Node::Order> orders;
  for (const auto& [name, node] : roster.nodes_.nodes_) {
    const Node& sum = sums[name];
    MUSTER_AUDIT(sum.workers == node.workers && sum.used_cpu_millis == node.used_cpu_millis);
    MUSTER_AUDIT(sum.with_room == node.with_room);
    for (const auto& [crew, workers] : node.with_room) orders[crew][node.rank()] = &node;
  }
  MUSTER_AUDIT(orders == roster.nodes_.orders_);
  return {};
}

}  // namespace muster::core
