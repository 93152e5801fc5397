// What the rest of the core, and people, ask of fleets.
#include <algorithm>

#include "core/fleets/fleets.h"

namespace muster::core {

// A part of a GPU goes where it fragments least, and room that is held was chosen on purpose.
void Fleets::ChooseNode(Seat& seat) const {
  if (fleets_.empty()) return;
  const Worker& worker = roster_[seat.worker];
  const auto fleet = fleets_.find(worker.kind.fleet);
  const Shape& task = shapes_[seat.shape];
  if (fleet == fleets_.end() || worker.hold || task.resources.gpu_millis % kWholeGpu != 0) return;
  seat = roster_.nodes().Choose(worker, seat, task, fleet->second.record.policy.scheduling);
}

bool Fleets::CanSupply(const Target& target, const std::optional<std::string>& handler) const {
  return std::ranges::any_of(fleets_, [&](const auto& entry) {
    const Fleet& fleet = entry.second;
    const auto line = fleet.lines.find(target);
    if (line == fleet.lines.end() || fleet.most() == 0) return false;
    const WorkerKind& kind = line->second.kind;
    return !handler || (handler->empty() ? kind.runs_commands : kind.handlers.contains(*handler));
  });
}

bool Fleets::IsBringingUp(const Target& target) const {
  return std::ranges::any_of(fleets_, [&](const auto& entry) {
    const Fleet& fleet = entry.second;
    const auto line = fleet.lines.find(target);
    return line != fleet.lines.end() && line->second.starting > 0 && !line->second.is_failing;
  });
}

std::optional<FleetView> Fleets::SupplierOf(ShapeId shape) const {
  std::vector<const Fleet*> owners;
  std::vector<Supply> supplies;
  for (const auto& [name, fleet] : fleets_) {
    for (const auto& [target, line] : fleet.lines) {
      owners.push_back(&fleet);
      supplies.push_back(SupplyOf(fleet, line));
    }
  }
  const std::vector<std::size_t> best = SuppliesFor(shape, supplies, shapes_, roster_.index());
  if (best.empty()) return std::nullopt;
  const auto with_room =
      std::ranges::find_if(best, [&](std::size_t supply) { return supplies[supply].spare > 0; });
  return View(*owners[with_room == best.end() ? best.front() : *with_room], /*with_members=*/false);
}

FleetView Fleets::View(const Fleet& fleet, bool with_members) const {
  using enum Member::State;
  FleetView view{.record = fleet.record,
                 .desired = fleet.desired(),
                 .demand = fleet.demand,
                 .next_start_at = NextStartAt(fleet.record)};
  std::set<TemplateId> outdated;
  for (const auto& [id, record] : fleet.record.templates) {
    if (record.made_from != fleet.newest()) outdated.insert(id);
  }
  std::set<std::string_view> nodes;
  for (const auto& [name, member] : fleet.members) {
    const Worker* worker = member.worker ? roster_.Find(*member.worker) : nullptr;
    if (with_members)
      view.members.push_back({member.record, worker != nullptr && !worker->attempts.empty()});
    const Member::State state =
        member.record.phase == MemberPhase::kStopping ? kBroken : StateOf(member);
    ++(state == kBroken     ? view.stopping
       : state == kStarting ? view.starting
       : state == kIdle     ? view.idle
       : state == kBusy     ? view.busy
                            : view.draining);
    if (state == kBroken) continue;
    if (outdated.contains(member.record.made_from)) ++view.outdated;
    if (!member.record.node.empty()) nodes.insert(member.record.node);
  }
  view.nodes = std::ssize(nodes);
  return view;
}

std::vector<FleetView> Fleets::Views(const std::string& name, bool with_members) const {
  std::vector<FleetView> views;
  for (const auto& [known, fleet] : fleets_) {
    if (name.empty() || known == name) views.push_back(View(fleet, with_members));
  }
  return views;
}

}  // namespace muster::core
