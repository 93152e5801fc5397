// A pass over all fleets: look, size, and then order and retire.
#include <algorithm>

#include "base/words.h"
#include "core/fleets/fleets.h"

namespace muster::core {
namespace {

using namespace std::chrono_literals;
using State = Member::State;

// A pass visits every member, so large fleets get fewer.
constexpr Duration kPausePerMember = 50us;
// Other work may have left a node by then.
constexpr Duration kFullNodeMemory = 10min;

}  // namespace

bool Fleets::Step() {
  if (now_.mono < NextPass()) return false;
  const std::uint64_t changes = roster_.changes();
  Pass();
  std::erase_if(fleets_, [&](const auto& entry) {
    const Fleet& fleet = entry.second;
    if (!fleet.record.is_deleted || !fleet.members.empty()) return false;
    Touch(fleet);
    return true;
  });
  return roster_.changes() != changes;
}

void Fleets::Pass() {
  next_pass_ = now_.mono + config_.fleet_interval;
  std::vector<Rolls> rolls;
  std::vector<Supply> supplies;
  for (auto& [name, fleet] : fleets_) {
    next_pass_ += std::ssize(fleet.members) * kPausePerMember;
    rolls.push_back(Survey(fleet));
    for (const auto& [target, line] : fleet.lines) supplies.push_back(SupplyOf(fleet, line));
  }
  const std::vector<Uptake> uptakes = PackUnmetDemand(supplies, shapes_, tree_, jobs_, roster_);
  std::span<const Uptake> rest = uptakes;
  for (auto roll = rolls.begin(); auto& [name, fleet] : fleets_) {
    Resize(fleet, rest.first(fleet.lines.size()));
    rest = rest.subspan(fleet.lines.size());
    Converge(fleet, std::move(*roll++));
    DropOldTemplates(fleet);
  }
}

// It stops those that have drained, which no cap holds up.
Fleets::Rolls Fleets::Survey(Fleet& fleet) {
  struct Origin {
    Line* line;
    Roll* roll;
    bool is_outdated;
  };
  const Line* newest = &fleet.lines.at(fleet.newest().worker.target);
  Rolls rolls;
  std::map<TemplateId, Origin> origins;
  for (const auto& [id, record] : fleet.record.templates) {
    const Target& target = record.made_from.worker.target;
    Line& line = fleet.lines.at(target);
    line.live = line.starting = line.busy = 0;
    origins[id] = {&line, &rolls[target], record.made_from != fleet.TemplateOf(line.made_from)};
  }
  for (auto& [name, member] : fleet.members) {
    if (member.record.phase == MemberPhase::kStopping) continue;
    Examine(fleet, member);
    const State state = StateOf(member);
    const Worker* worker = member.worker ? roster_.Find(*member.worker) : nullptr;
    if (state == State::kDraining && worker->attempts.empty()) {
      Retire(fleet, member);
      continue;
    }
    if (state == State::kIdle || state == State::kBusy) NoteHealth(fleet, member);
    member.idle_since =
        state == State::kIdle ? std::min(member.idle_since, now_.mono) : MonoTime::max();
    const auto [line, roll, is_outdated] = origins.at(member.record.made_from);
    line->live += state != State::kBroken && state != State::kDraining ? 1 : 0;
    line->starting += state == State::kStarting ? 1 : 0;
    if (worker != nullptr && worker->last_granted >= fleet.surveyed_below && line != newest)
      line->wanted_at = now_.mono;
    line->busy += state == State::kBusy ? 1 : 0;
    roll->Add(member,
              {.state = state,
               .node = worker != nullptr ? worker->node : member.node,
               .ordered_at = member.record.ordered_at,
               .is_outdated = is_outdated,
               .is_settled = member.idle_since <= now_.mono - fleet.record.policy.cooldown});
  }
  fleet.surveyed_below = counters_.next_attempt;
  return rolls;
}

// What an old version does not need is replaced by the newest, at the pace of an update.
void Fleets::Converge(Fleet& fleet, Rolls rolls) {
  const Target& newest = fleet.newest().worker.target;
  for (auto& [target, roll] : rolls) {
    if (target == newest) continue;
    const Line& line = fleet.lines.at(target);
    const std::int64_t surplus = line.live - fleet.DesiredOf(line);
    Picks live;
    std::vector<bool> is_handed_over(roll.members.size());
    for (std::size_t i = 0; i < roll.members.size(); ++i) {
      const State state = roll.members[i].state;
      is_handed_over[i] = state == State::kDraining && surplus >= 0;
      if (state != State::kBroken && state != State::kDraining) live.push_back(i);
    }
    for (const std::size_t i :
         ChooseVictims(roll.members, live, surplus, fleet.record.policy.scheduling))
      is_handed_over[i] = true;
    Roll kept;
    for (std::size_t i = 0; i < roll.members.size(); ++i) {
      roll.members[i].is_outdated |= is_handed_over[i];
      (is_handed_over[i] ? rolls.at(newest) : kept).Add(*roll.enrolled[i], roll.members[i]);
    }
    roll = std::move(kept);
  }
  for (const auto& [target, roll] : rolls) Converge(fleet, fleet.lines.at(target), roll);
}

void Fleets::Converge(Fleet& fleet, const Line& line, const Roll& roll) {
  // Replacements for strays are beyond the size until all are up, and then the strays are.
  std::vector<Enrolled*> gathering;
  for (Enrolled* member : roll.enrolled) {
    if (member->record.is_gathering && member->fault.empty()) gathering.push_back(member);
  }
  if (std::ranges::all_of(gathering, [](const Enrolled* one) { return one->worker.has_value(); })) {
    for (Enrolled* member : std::exchange(gathering, {})) {
      member->record.is_gathering = false;
      Touch(*member);
    }
  }
  const std::int64_t size = fleet.DesiredOf(line);
  Goal goal = Goal::Of(size + (size > 0 ? std::ssize(gathering) : 0), fleet.record.policy);
  // An autoscaled size leaves out those that are draining, so they must not use up its surge.
  if (fleet.autoscales()) {
    goal.surge += std::min(std::ranges::count(roll.members, State::kDraining, &Member::state),
                           fleet.most() - size);
  }
  const Reconciliation plan = Reconcile(roll.members, goal);
  if (now_.mono >= fleet.found_full_at + kFullNodeMemory) fleet.full_at.reset();
  const bool may_gather = fleet.TemplateOf(line.made_from).can_choose_node && !roster_.IsInGrace();
  const std::vector<const NodeLoad*> hosts =
      may_gather ? Gather(roll.members, goal, fleet.full_at) : std::vector<const NodeLoad*>();

  for (const std::size_t i : plan.retire) {
    if (!roster_.IsInGrace() || roll.members[i].state == State::kBroken)
      Retire(fleet, *roll.enrolled[i]);
  }
  for (const std::size_t i : plan.revive)
    roster_.SetRetiring(roster_[roll.enrolled[i]->worker.value()], false);
  if (line.is_failing && NextStartAt(fleet.record)) return;
  for (std::int64_t i = 0; i < plan.start; ++i) Order(fleet, line.made_from, nullptr);
  for (const NodeLoad* host : hosts) Order(fleet, line.made_from, host);
  if (!hosts.empty()) {
    fleet.record.reason = fmt::format("moving {} to fuller nodes, so that others come free",
                                      Counted(std::ssize(hosts), "idle worker"));
    fleet.record.scaled_at = now_.wall;
    Touch(fleet);
  }
  if (plan.is_partial && !roster_.IsInGrace()) next_pass_ = now_.mono;
}

void Fleets::DropOldTemplates(Fleet& fleet) {
  std::map<TemplateId, TemplateRecord>& templates = fleet.record.templates;
  if (templates.size() == 1) return;
  std::set<TemplateId> kept = {templates.rbegin()->first};
  for (const auto& [name, member] : fleet.members) kept.insert(member.record.made_from);
  for (const auto& [target, line] : fleet.lines) {
    const bool has_members = std::ranges::any_of(kept, [&, &ours = target](TemplateId id) {
      return fleet.TemplateOf(id).worker.target == ours;
    });
    if (has_members || fleet.DesiredOf(line) > 0 ||
        (target.deployment == fleet.newest().worker.target.deployment &&
         (MayGetWork(target) || deployments_.CouldReturnTo(target)))) {
      kept.insert(line.made_from);
    }
  }
  if (std::erase_if(templates, [&](const auto& entry) { return !kept.contains(entry.first); }) == 0)
    return;
  DrawLines(fleet);
  Touch(fleet);
}

}  // namespace muster::core
