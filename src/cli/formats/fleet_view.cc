#include "cli/formats/fleet_view.h"

#include <utility>
#include <vector>

#include <absl/strings/str_join.h>

#include "base/units.h"
#include "base/words.h"
#include "cli/formats/fields.h"
#include "cli/formats/rollout_view.h"
#include "client/text.h"

namespace muster::cli {
namespace {

const char* SchedulingOf(const v1::Fleet& fleet) {
  return fleet.scheduling() == v1::SCHEDULING_DISTRIBUTED ? "distributed" : "packed";
}

// As in a file: 2, or "30%".
Json AmountJson(const v1::Autoscale::Amount& amount) {
  return amount.is_percent() ? Json(fmt::format("{}%", amount.value())) : Json(amount.value());
}

Json AutoscaleJson(const v1::Autoscale& scale) {
  return Json::Object({{"min", scale.min()},
                       {"max", scale.max()},
                       {"min_idle", AmountJson(scale.min_idle())},
                       {"max_idle", AmountJson(scale.max_idle())}});
}

std::string SizeOf(const v1::Fleet& fleet) {
  if (fleet.deleting()) return "deleted";
  if (fleet.has_size_by_hand()) return fmt::format("{} by hand", fleet.size_by_hand());
  if (!fleet.has_autoscale()) return std::to_string(fleet.size());
  return fmt::format("{}-{}", fleet.autoscale().min(), fleet.autoscale().max());
}

std::string ReasonOf(const v1::Fleet& fleet, WallTime now) {
  std::string reason = fleet.reason();
  if (fleet.scaled_unix_ms() != 0) {
    reason += fmt::format(" ({} ago)", Between(fleet.scaled_unix_ms(), ToUnixMillis(now)));
  }
  return reason;
}

}  // namespace

Json FleetFileJson(const v1::Fleet& fleet) {
  return Json::Object(
      {{"name", fleet.name()},
       {"partition", fleet.partition()},
       {"scheduling", SchedulingOf(fleet)},
       {"provider", fleet.provider()},
       {"deployment", fleet.deployment()},
       {"version", fleet.version()},
       {"size", fleet.has_autoscale() ? Json() : Json(fleet.size())},
       {"autoscale", fleet.has_autoscale() ? AutoscaleJson(fleet.autoscale()) : Json()}});
}

std::string DescribeFleetFile(const v1::Fleet& fleet) {
  const v1::Autoscale& scale = fleet.autoscale();
  const std::string workers =
      fleet.has_autoscale() ? fmt::format("{} to {}", scale.min(), Counted(scale.max(), "worker"))
                            : Counted(fleet.size(), "worker");
  return fmt::format("{}: {} of the deployment {}, {}, by the {} provider", fleet.name(), workers,
                     TargetText(fleet.deployment(), fleet.version()), SchedulingOf(fleet),
                     fleet.provider());
}

Json FleetJson(const v1::Fleet& fleet) {
  return FleetFileJson(fleet)
      .Add("size_by_hand", fleet.has_size_by_hand() ? Json(fleet.size_by_hand()) : Json())
      .Add("deleting", fleet.deleting())
      .Add("desired", fleet.desired())
      .Add("starting", fleet.starting())
      .Add("idle", fleet.idle())
      .Add("busy", fleet.busy())
      .Add("draining", fleet.draining())
      .Add("stopping", fleet.stopping())
      .Add("outdated", fleet.outdated())
      .Add("nodes", fleet.nodes())
      .Add("demand", fleet.demand())
      .Add("waiting_tasks", fleet.waiting_tasks())
      .Add("unserved_tasks", fleet.unserved_tasks())
      .Add("reason", fleet.reason())
      .Add("scaled", Timestamp(fleet.scaled_unix_ms()))
      .Add("problem", fleet.problem())
      .Add("next_start", Timestamp(fleet.next_start_unix_ms()));
}

Row FleetHeadings() {
  return {"NAME", "DEPLOYMENT", "SIZE",     "DESIRED", "STARTING", "IDLE",
          "BUSY", "LEAVING",    "OUTDATED", "NODES",   "REASON"};
}

Row FleetRow(const v1::Fleet& fleet, WallTime now) {
  Row row = {fleet.name(), TargetText(fleet.deployment(), fleet.version()), SizeOf(fleet)};
  for (const std::int64_t count :
       {fleet.desired(), fleet.starting(), fleet.idle(), fleet.busy(),
        fleet.draining() + fleet.stopping(), fleet.outdated(), fleet.nodes()}) {
    row.push_back(std::to_string(count));
  }
  row.push_back(ReasonOf(fleet, now));
  return row;
}

std::string DescribeCounts(const v1::Fleet& fleet) {
  std::vector<std::string> counts;
  for (const auto& [count, state] :
       {std::pair(fleet.starting(), "starting"), std::pair(fleet.idle(), "idle"),
        std::pair(fleet.busy(), "busy"), std::pair(fleet.draining(), "draining"),
        std::pair(fleet.stopping(), "stopping")}) {
    if (count > 0) counts.push_back(fmt::format("{} {}", count, state));
  }
  std::string text = fmt::format("{} desired", Counted(fleet.desired(), "worker"));
  if (!counts.empty()) text += "; " + absl::StrJoin(counts, ", ");
  if (fleet.outdated() > 0) text += fmt::format("; {} outdated", fleet.outdated());
  return text;
}

std::string DescribeProblem(const v1::Fleet& fleet, WallTime now) {
  if (fleet.problem().empty()) return "";
  std::string text = fmt::format("{}: {}", fleet.name(), Printable(fleet.problem()));
  if (const std::int64_t millis = fleet.next_start_unix_ms() - ToUnixMillis(now); millis > 0) {
    text += "; the next start is in " + FormatDuration(FromMillis(millis));
  }
  return text;
}

}  // namespace muster::cli
