#include "core/fleets/fleets.h"

#include "base/limits.h"

namespace muster::core {

void Fleets::Restore(std::vector<FleetRecord> fleets, std::vector<MemberRecord> members) {
  for (FleetRecord& record : fleets) {
    if (record.templates.empty()) continue;
    Fleet& fleet = fleets_[record.name];
    fleet.record = std::move(record);
    fleet.surveyed_below = counters_.next_attempt;
    DrawLines(fleet);
    // Which of its versions failed is not stored.
    fleet.SetFailing(fleet.record.failures > 0);
  }
  for (MemberRecord& record : members) {
    const auto fleet = fleets_.find(record.fleet);
    if (fleet == fleets_.end() || !fleet->second.record.templates.contains(record.made_from)) {
      dirty_members_.insert(record.name);
      continue;
    }
    Enrolled& member = fleet->second.members[record.name];
    member.record = std::move(record);
    const auto worker = roster_.by_name().find(member.record.name);
    if (worker != roster_.by_name().end()) member.worker = worker->second;
    if (member.record.phase < MemberPhase::kUp && !member.record.node.empty())
      member.node = &roster_.nodes().Enter(member.record.node);
  }
}

void Fleets::Flush(Changes& changes) {
  for (const std::string& name : std::exchange(dirty_fleets_, {})) {
    const auto fleet = fleets_.find(name);
    fleet == fleets_.end() ? changes.forgotten_fleets.push_back(name)
                           : changes.fleets.push_back(fleet->second.record);
  }
  for (const std::string& name : std::exchange(dirty_members_, {})) {
    const Enrolled* member = Find(name);
    member == nullptr ? changes.forgotten_members.push_back(name)
                      : changes.members.push_back(member->record);
  }
}

void Fleets::DrawLines(Fleet& fleet) const {
  std::map<Target, Line> lines;
  for (const auto& [id, record] : fleet.record.templates) {
    WorkerProfile profile = record.seen.value_or(record.made_from.worker);
    // Until a worker has shown how much its machine has, any task may fit.
    if (profile.capacity.memory_bytes == 0) profile.capacity.memory_bytes = kMaxQuantity;
    const Target& target = record.made_from.worker.target;
    const auto former = fleet.lines.find(target);
    Line& line = lines[target] =
        former == fleet.lines.end() ? Line{.damper = Damper(record.desired)} : former->second;
    line.made_from = id;
    line.kind = KindOf(profile, config_.label_defaults);
  }
  fleet.lines = std::move(lines);
}

Result<FleetView> Fleets::Apply(FleetSpec spec) {
  if (!fleets_.contains(spec.name) && fleets_.size() >= kMaxFleets) {
    return Fail(Code::kConflict, "there are {} fleets already; delete one first", kMaxFleets);
  }
  Fleet& fleet = fleets_[spec.name];
  FleetRecord& record = fleet.record;
  const bool is_new = record.templates.empty();
  const bool is_update = is_new || fleet.newest() != spec.made_from;
  if (!is_update && record.policy == spec.policy && !record.size_by_hand && !record.is_deleted)
    return View(fleet, /*with_members=*/false);

  if (is_update) {
    TemplateRecord next{.made_from = std::move(spec.made_from)};
    if (const auto line = fleet.lines.find(next.made_from.worker.target); line != fleet.lines.end())
      next.desired = std::exchange(record.templates.at(line->second.made_from).desired, 0);
    const TemplateId id{is_new ? 1 : Number(record.templates.rbegin()->first) + 1};
    record.templates.emplace(id, std::move(next));
    // Only work from now on keeps an old version.
    fleet.surveyed_below = counters_.next_attempt;
    for (auto& [target, line] : fleet.lines) line.wanted_at.reset();
    DrawLines(fleet);
  }
  record.name = std::move(spec.name);
  record.policy = spec.policy;
  record.size_by_hand.reset();
  record.is_deleted = false;
  record.failures = 0;
  fleet.SetFailing(false);
  record.problem.clear();
  const std::optional<Autoscale>& autoscale = record.policy.autoscale;
  return Decided(fleet, autoscale
                            ? fmt::format("its file lets it autoscale from {} to {}",
                                          autoscale->min, autoscale->max)
                            : fmt::format("its file sets the size to {}", record.policy.size));
}

Result<FleetView> Fleets::Scale(const std::string& name, std::int64_t size) {
  MUSTER_ASSIGN(Fleet* const fleet, Named(name));
  if (fleet->record.is_deleted) {
    return Fail(Code::kConflict, "fleet {} is being deleted; apply its file again to keep it",
                name);
  }
  fleet->record.size_by_hand = size;
  return Decided(*fleet, fmt::format("scaled to {} by hand", size));
}

Result<FleetView> Fleets::Delete(const std::string& name) {
  MUSTER_ASSIGN(Fleet* const fleet, Named(name));
  fleet->record.is_deleted = true;
  return Decided(*fleet, "it is being deleted");
}

Result<Fleet*> Fleets::Named(const std::string& name) {
  const auto fleet = fleets_.find(name);
  if (fleet != fleets_.end()) return &fleet->second;
  return Fail(Code::kNotFound, "no fleet is named {}; `muster fleet list` lists them", name);
}

FleetView Fleets::Decided(Fleet& fleet, std::string reason) {
  fleet.record.reason = std::move(reason);
  fleet.record.scaled_at = now_.wall;
  Touch(fleet);
  Pass();
  next_pass_ = now_.mono;
  return View(fleet, /*with_members=*/false);
}

}  // namespace muster::core
