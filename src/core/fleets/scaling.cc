// How many workers each version of a fleet is to have, and why.
#include <algorithm>

#include "base/units.h"
#include "base/words.h"
#include "core/fleets/fleets.h"

namespace muster::core {
namespace {

// Then each new worker would be disabled as it came.
bool IsCordoned(const Roster& roster, const WorkerKind& kind) {
  return std::ranges::any_of(roster.cordons(), [&](const Cordon& cordon) {
    return std::ranges::includes(kind.labels, cordon.labels);
  });
}

std::string WhyAutoscaled(const Fleet& fleet, std::int64_t before,
                          std::span<const Uptake> uptakes) {
  const std::int64_t size = fleet.desired();
  std::int64_t busy = 0;
  Uptake sum;
  for (const auto& [target, line] : fleet.lines) busy += line.busy;
  for (const Uptake& uptake : uptakes) {
    sum.workers += uptake.workers;
    sum.tasks += uptake.tasks;
    sum.waiting += uptake.waiting;
  }
  std::string why =
      fmt::format("{} from {} to {}", size > before ? "grew" : "shrank", before, size);
  const Autoscale& autoscale = fleet.record.policy.autoscale.value();
  if (size == autoscale.max) why += ", its maximum";
  if (size == autoscale.min && size > 0) why += ", its minimum";
  why += fmt::format(": {} busy", busy);
  if (sum.workers > 0 && size > busy) {
    why += fmt::format(", {} for {}{}", std::min(sum.workers, size - busy),
                       sum.tasks < sum.waiting ? "some of " : "",
                       Counted(sum.waiting, "waiting task"));
  }
  if (size > busy + sum.workers) why += fmt::format(", {} to spare", size - busy - sum.workers);
  if (size < before && size < autoscale.max)
    why += ", and no more needed for " + FormatDuration(fleet.record.policy.cooldown);
  return why;
}

// "2 for app:v1, which is still in use, and 3 for app:v2"
std::string DescribeLines(const Fleet& fleet) {
  const Target& newest = fleet.newest().worker.target;
  std::string text;
  for (const auto& [target, line] : fleet.lines) {
    if (target != newest && fleet.DesiredOf(line) > 0)
      text += fmt::format("{} for {}, which is still in use, and ", fleet.DesiredOf(line),
                          Describe(target));
  }
  return text + fmt::format("{} for {}", fleet.DesiredOf(fleet.lines.at(newest)), Describe(newest));
}

}  // namespace

Supply Fleets::SupplyOf(const Fleet& fleet, const Line& line) const {
  const std::int64_t most = IsCordoned(roster_, line.kind) ? 0 : fleet.most();
  return {.kind = &line.kind,
          .most = most,
          .spare = std::max<std::int64_t>(most - line.busy, 0),
          .is_fixed = !fleet.autoscales(),
          .is_failing = line.is_failing && NextStartAt(fleet.record),
          .has_one_node = fleet.TemplateOf(line.made_from).has_one_node};
}

bool Fleets::MayGetWork(const Target& target) const {
  return deployments_.PinnedJobs(target) > 0 ||
         std::ranges::count(deployments_.SplitOf(target.deployment).versions, target.version) > 0;
}

std::int64_t Fleets::WishOf(const Fleet& fleet, const Target& target, Line& line,
                            const Uptake& uptake) {
  const Duration cooldown = fleet.record.policy.cooldown;
  if (uptake.waiting > 0) line.wanted_at = now_.mono;
  const bool has_work = uptake.waiting > 0 || deployments_.PinnedJobs(target) > 0;
  const bool is_newest = target == fleet.newest().worker.target;
  // Workers that are only absent look idle, and their tasks look as if they needed nobody.
  const std::int64_t least = roster_.IsInGrace() ? line.damper.size() : 0;
  // An old version's running tasks need no more than that their workers drain.
  const bool had_work = line.wanted_at && now_.mono < *line.wanted_at + cooldown;
  if (!is_newest && !has_work && !(had_work && MayGetWork(target)) && least == 0) {
    line.damper = Damper();
    return 0;
  }
  std::int64_t wanted = line.busy + uptake.workers;
  if (is_newest && fleet.autoscales() && !IsCordoned(roster_, line.kind))
    wanted = WithBuffer(fleet.record.policy.autoscale.value(), line.damper.size(), wanted);
  // Where another version keeps a quota full, no task of this one ever counts as demand.
  const bool is_shut_out =
      uptake.is_first_choice && deployments_.Workers(target) == 0 &&
      (deployments_.SplitOf(target.deployment).is_forked || deployments_.PinnedJobs(target) > 0);
  if ((has_work && line.live > 0) || is_shut_out) wanted = std::max<std::int64_t>(wanted, 1);
  if (line.damper.size() > fleet.most()) line.damper = Damper(fleet.most());
  return line.damper.Follow(std::min(std::max(wanted, least), fleet.most()), now_.mono, cooldown);
}

// `uptakes` are those of its lines.
void Fleets::Resize(Fleet& fleet, std::span<const Uptake> uptakes) {
  FleetRecord& record = fleet.record;
  const Target& newest = fleet.newest().worker.target;
  // The old versions come first, since it is their work that a strict size would strand.
  std::vector<const Line*> lines;
  std::vector<Wish> wishes;
  Wish of_newest;
  const std::int64_t least = fleet.autoscales() ? record.policy.autoscale->min : fleet.most();
  std::int64_t rest = least;
  fleet.demand = {};
  for (auto uptake = uptakes.begin(); auto& [target, line] : fleet.lines) {
    const Wish wish{.workers = WishOf(fleet, target, line, *uptake),
                    .needed = line.busy + uptake->workers,
                    .tasks = line.busy + uptake->waiting,
                    .together = uptake->together,
                    .had = fleet.DesiredOf(line)};
    fleet.demand.workers += wish.needed;
    fleet.demand.waiting_tasks += uptake->waiting;
    fleet.demand.unserved_tasks += std::max<std::int64_t>(uptake->waiting - uptake->tasks, 0);
    ++uptake;
    if (target == newest) {
      of_newest = wish;
      continue;
    }
    lines.push_back(&line);
    wishes.push_back(wish);
    rest -= wish.workers;
  }
  of_newest.workers = std::max({of_newest.workers, rest, std::min<std::int64_t>(least, 1)});
  lines.push_back(&fleet.lines.at(newest));
  wishes.push_back(of_newest);
  const std::vector<std::int64_t> shares =
      Apportion(wishes, fleet.most(), /*is_strict=*/record.size_by_hand.has_value());

  const std::int64_t before = fleet.desired();
  bool has_changed = false;
  bool has_old = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::int64_t former =
        std::exchange(record.templates.at(lines[i]->made_from).desired, shares[i]);
    has_changed |= former != shares[i];
    has_old |= i + 1 < lines.size() && former + shares[i] > 0;
  }
  if (!has_changed) return;
  if (fleet.autoscales() && fleet.desired() != before) {
    record.reason =
        WhyAutoscaled(fleet, before, uptakes) + (has_old ? "; " + DescribeLines(fleet) : "");
  } else if (has_old && !record.is_deleted) {
    record.reason = DescribeLines(fleet);
  }
  record.scaled_at = now_.wall;
  Touch(fleet);
}

}  // namespace muster::core
