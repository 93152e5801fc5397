#include "config/fleet_policy.h"

#include <algorithm>

#include "base/limits.h"
#include "base/units.h"
#include "config/fleet_values.h"

namespace muster::config {
namespace {

// "3" or "30%"
std::optional<core::Amount> ReadAmount(const Value& value, std::int64_t most_percent,
                                       const Report& report) {
  const bool is_percent = value && value.node->text.ends_with('%');
  const std::optional<std::int64_t> number = is_percent
                                                 ? ReadBetween(value, 0, most_percent, report, "%")
                                                 : ReadBetween(value, 0, kMaxFleetSize, report);
  if (!number) return std::nullopt;
  return core::Amount{.value = *number, .is_percent = is_percent};
}

core::Scheduling ReadScheduling(const Value& value, const Report& report) {
  const std::string text = ReadText(value, report).value_or("packed");
  if (Lower(text) == "distributed") return core::Scheduling::kDistributed;
  if (Lower(text) != "packed") {
    report.Error(value.line, "scheduling cannot be {}; write packed or distributed", Quoted(text));
  }
  return core::Scheduling::kPacked;
}

core::Autoscale ReadAutoscale(const Fields& fields, const Report& report) {
  // No fleet could be wholly idle while it has a task.
  constexpr std::int64_t kMostIdlePercent = 99;
  const std::size_t errors_before = report.errors();
  Require(fields, "max", "10", report);
  core::Autoscale scale{
      .min = ReadBetween(fields["min"], 0, kMaxFleetSize, report).value_or(0),
      .max = ReadBetween(fields["max"], 1, kMaxFleetSize, report).value_or(kMaxFleetSize),
      .min_idle =
          ReadAmount(fields["min_idle"], kMostIdlePercent, report).value_or(core::Amount())};
  scale.max_idle =
      ReadAmount(fields["max_idle"], kMostIdlePercent, report).value_or(scale.min_idle);
  if (report.errors() > errors_before) return scale;

  if (scale.min > scale.max) {
    report.Error(fields["min"].line, "min is above max, which is {}; lower it", scale.max);
  }
  if (scale.min_idle.is_percent == scale.max_idle.is_percent &&
      scale.min_idle.value > scale.max_idle.value) {
    report.Error(fields["max_idle"].line, "max_idle is below min_idle; raise it, or leave it out");
  }
  if (!scale.min_idle.is_percent && scale.min_idle.value > scale.max) {
    report.Error(fields["min_idle"].line, "min_idle is above max, which is {}; lower it",
                 scale.max);
  }
  return scale;
}

void ReadSize(const Fields& file, const Report& report, core::FleetPolicy& policy) {
  const Value size = file["size"];
  const Value autoscale = file["autoscale"];
  if (size && autoscale) {
    report.Error(std::max(size.line, autoscale.line),
                 "the fleet has both size and autoscale; keep one");
  } else if (!size && !autoscale && file.intact()) {
    report.Error(size.line, "the fleet has no size; add \"size: 4\" or \"autoscale: {{max: 10}}\"");
  }
  policy.size = ReadBetween(size, 0, kMaxFleetSize, report).value_or(0);

  Value cooldown = file["cooldown"];
  if (autoscale) {
    const Fields fields(autoscale, {"min", "max", "min_idle", "max_idle", "cooldown"}, report);
    policy.autoscale = ReadAutoscale(fields, report);
    if (cooldown && fields["cooldown"]) {
      report.Error(cooldown.line, "cooldown is at line {} too; keep one", fields["cooldown"].line);
    }
    if (!cooldown) cooldown = fields["cooldown"];
  }
  policy.cooldown = ReadWith(ParseDuration, cooldown, report).value_or(policy.cooldown);
}

void ReadUpdate(const Value& value, const Report& report, core::FleetPolicy& policy) {
  const Fields fields(value, {"max_surge", "max_unavailable"}, report);
  policy.max_surge = ReadAmount(fields["max_surge"], 100, report).value_or(policy.max_surge);
  policy.max_unavailable =
      ReadAmount(fields["max_unavailable"], 100, report).value_or(policy.max_unavailable);
  if (policy.max_surge.value == 0 && policy.max_unavailable.value == 0) {
    report.Error(value.line,
                 "max_surge and max_unavailable are both 0, so no worker could be replaced; raise "
                 "one");
  }
}

}  // namespace

core::FleetPolicy ReadPolicy(const Fields& file, const Report& report) {
  core::FleetPolicy policy{.scheduling = ReadScheduling(file["scheduling"], report)};
  ReadSize(file, report, policy);
  ReadUpdate(file["update"], report, policy);
  policy.start_timeout =
      ReadPositiveDuration(file["start_timeout"], report).value_or(policy.start_timeout);
  return policy;
}

}  // namespace muster::config
