#include "config/properties.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/limits.h"
#include "base/units.h"
#include "config/queue_file.h"
#include "config/strict.h"

namespace muster::config {
namespace {

using core::JobOrder;
using core::PreemptionPolicy;
using Settings = core::QueueSettings;

constexpr std::string_view kSortPolicy = "application.sort.policy";
constexpr std::string_view kSortPriority = "application.sort.priority";
constexpr std::string_view kPriorityPolicy = "priority.policy";
constexpr std::string_view kPriorityOffset = "priority.offset";
constexpr std::string_view kPreemptionPolicy = "preemption.policy";
constexpr std::string_view kPreemptionDelay = "preemption.delay";
constexpr std::string_view kQuotaDelay = "quota.preemption.delay";
constexpr std::string_view kBackoff = "application.unschedasks.backoff";
constexpr std::string_view kBackoffDelay = "application.unschedasks.backoff.delay";
constexpr std::string_view kWeight = "muster.weight";
constexpr std::string_view kRate = "muster.rate";
constexpr std::string_view kMaxReady = "muster.max_ready";
constexpr std::string_view kMaxArrivals = "muster.max_arrivals";
constexpr std::string_view kOrder = "muster.order";

constexpr double kMicrosPerSecond = 1e6;

template <typename Number>
std::optional<Number> ParseAll(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && stop == text.end() ? std::optional(number) : std::nullopt;
}

// What is above 0 stays so.
Duration FromMicros(double micros) {
  const auto most = static_cast<double>(kMaxDuration.count());
  return Duration(micros > 0 ? std::llround(std::clamp(micros, 1.0, most)) : 0);
}

// Go's syntax, which has nanoseconds and no days.
std::optional<Duration> ParseGoDuration(std::string_view text) {
  static const RE2 kPart(R"((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h))");
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return Duration(0);
  re2::StringPiece rest(text.data(), text.size());
  double micros = 0;
  do {
    double count = 0;
    std::string unit;
    if (!RE2::Consume(&rest, kPart, &count, &unit)) return std::nullopt;
    micros += count * (unit == "h"    ? 3600 * kMicrosPerSecond
                       : unit == "m"  ? 60 * kMicrosPerSecond
                       : unit == "s"  ? kMicrosPerSecond
                       : unit == "ms" ? 1e3
                       : unit == "ns" ? 1e-3
                                      : 1);
  } while (!rest.empty());
  return FromMicros(micros);
}

std::string FormatGoDuration(Duration duration) {
  using namespace std::chrono_literals;
  for (const auto& [size, unit] :
       {std::pair<Duration, std::string_view>{1h, "h"}, {1min, "m"}, {1s, "s"}, {1ms, "ms"}}) {
    if (duration % size == 0us) return fmt::format("{}{}", duration / size, unit);
  }
  return fmt::format("{}us", duration.count());
}

std::optional<std::int64_t> ParseWeight(std::string_view text) {
  const double millis = ParseAll<double>(text).value_or(-1) * 1000;
  if (std::isnan(millis) || millis < 0 || millis > core::kMaxWeightMillis) return std::nullopt;
  return millis > 0 ? std::llround(std::max(millis, 1.0)) : 0;
}

std::optional<Duration> ParseRate(std::string_view text) {
  const double rate = ParseAll<double>(text).value_or(0);
  if (!std::isfinite(rate) || rate <= 0) return std::nullopt;
  return FromMicros(kMicrosPerSecond / rate);
}

// With the fewest decimals that give the same interval back.
std::string FormatRate(Duration interval) {
  constexpr int kMostDecimals = 24;
  const double rate = kMicrosPerSecond / static_cast<double>(interval.count());
  for (int decimals = 0;; ++decimals) {
    std::string text = fmt::format("{:.{}f}", rate, decimals);
    if (decimals == kMostDecimals || ParseRate(text) == interval) return text;
  }
}

std::optional<std::int64_t> ParseAtLeast(std::string_view text, std::int64_t least) {
  const std::int64_t count = ParseCount(text).value_or(-1);
  return count >= least ? std::optional(count) : std::nullopt;
}

template <typename T>
std::optional<T> Choose(std::string_view text,
                        std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [word, choice] : choices) {
    if (text == word) return choice;
  }
  return std::nullopt;
}

template <typename Field, typename T>
bool Set(Settings& settings, Field Settings::* field, const std::optional<T>& value) {
  if constexpr (std::is_same_v<Field, T>) {
    settings.*field = value.value_or(Settings().*field);
  } else {
    settings.*field = value;  // An optional field is unset by default.
  }
  return value.has_value();
}

struct Property {
  std::string_view key;
  std::string_view expected;
  bool (*apply)(std::string_view text, Settings& settings);  // False if the value is bad.
};

// In the order of application, which is how muster.order beats application.sort.policy.
constexpr auto kProperties = std::to_array<Property>({
    {kSortPolicy, "fifo or fair",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::order,
                  Choose<JobOrder>(text, {{"fifo", JobOrder::kFifo},
                                          {"stateaware", JobOrder::kFifo},
                                          {"fair", JobOrder::kFair}}));
     }},
    {kOrder, "fifo, fair or smallest",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::order,
                  Choose<JobOrder>(text, {{"fifo", JobOrder::kFifo},
                                          {"fair", JobOrder::kFair},
                                          {"smallest", JobOrder::kSmallest}}));
     }},
    {kSortPriority, "enabled or disabled",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::priority_first,
                  Choose<bool>(Lower(text), {{"enabled", true}, {"disabled", false}}));
     }},
    {kPriorityPolicy, "default or fence",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::priority_fence,
                  Choose<bool>(Lower(text), {{"default", false}, {"fence", true}}));
     }},
    {kPriorityOffset, "a whole number that fits 32 bits",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::priority_offset, ParseAll<std::int32_t>(text));
     }},
    {kPreemptionPolicy, "default, fence or disabled",
     [](std::string_view text, Settings& settings) {
       return Set(
           settings, &Settings::preemption,
           Choose<PreemptionPolicy>(Lower(text), {{"default", PreemptionPolicy::kDefault},
                                                  {"fence", PreemptionPolicy::kFence},
                                                  {"disabled", PreemptionPolicy::kDisabled}}));
     }},
    {kPreemptionDelay, "a duration above 0, such as 90s or 1h30m",
     [](std::string_view text, Settings& settings) {
       const std::optional<Duration> delay = ParseGoDuration(text);
       return Set(settings, &Settings::preemption_delay,
                  delay == Duration(0) ? std::nullopt : delay);
     }},
    {kQuotaDelay, "a duration, such as 90s or 1h30m",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::quota_preemption_delay, ParseGoDuration(text));
     }},
    {kWeight, "a number from 0 to 1000000",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::weight_millis, ParseWeight(text));
     }},
    {kRate, "a number of starts a second, above 0",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::start_interval, ParseRate(text));
     }},
    {kMaxReady, "a whole number from 1",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::max_ready, ParseAtLeast(text, 1));
     }},
    {kMaxArrivals, "a whole number from 0",
     [](std::string_view text, Settings& settings) {
       return Set(settings, &Settings::max_arrivals, ParseAtLeast(text, 0));
     }},
});

void WarnOfUnusedKey(const Value& entry, const Report& report) {
  if (entry.key == kBackoff || entry.key == kBackoffDelay) {
    report.Warn(entry.line,
                "{} has no effect, as work that fits nowhere blocks no other; remove it",
                entry.key);
    return;
  }
  std::array<std::string_view, kProperties.size()> keys;
  std::ranges::transform(kProperties, keys.begin(), &Property::key);
  const std::optional<std::string_view> meant = Resembling(entry.key, keys);
  report.Warn(entry.line, "the unknown property {} is ignored; {}", Quoted(entry.key),
              meant ? fmt::format("write \"{}\"", *meant) : "remove it");
}

void WarnOfIdleValue(const Value& entry, PropertySite site, const Settings& settings,
                     const Report& report) {
  const std::string_view key = entry.key;
  if (entry.node->text == "stateaware") {
    report.Warn(entry.line, "stateaware is retired, and orders as fifo; write fifo");
  } else if (key == kQuotaDelay && !site.quota_preemption &&
             settings.quota_preemption_delay > Duration(0)) {
    report.Warn(entry.line,
                "{} has no effect; set quotapreemptionenabled: true under the partition's "
                "preemption",
                key);
  } else if (site.is_root && (key == kWeight || key == kPriorityOffset || key == kPriorityPolicy)) {
    report.Warn(entry.line, "{} has no effect on root, which has no siblings; set it on a child",
                key);
  }
}

}  // namespace

Settings InheritedFrom(const Settings& parent) {
  const bool is_shielded = parent.preemption == PreemptionPolicy::kDisabled;
  return {.order = parent.order,
          .priority_first = parent.priority_first,
          .preemption = is_shielded ? PreemptionPolicy::kDisabled : PreemptionPolicy::kDefault,
          .preemption_delay = parent.preemption_delay,
          .quota_preemption_delay = parent.quota_preemption_delay,
          .max_ready = parent.max_ready,
          .max_arrivals = parent.max_arrivals};
}

void ReadProperties(const Value& value, PropertySite site, const Report& report,
                    Settings& settings) {
  std::map<std::string_view, Value> entries;
  for (const Value& entry : ReadEntries(value, report)) {
    if (ReadText(entry, report)) entries.emplace(entry.key, entry);
  }
  std::optional<JobOrder> sort_policy;
  for (const Property& property : kProperties) {
    const auto taken = entries.extract(property.key);
    if (taken.empty()) continue;
    const Value& entry = taken.mapped();
    if (property.apply(entry.node->text, settings)) {
      WarnOfIdleValue(entry, site, settings, report);
    } else {
      report.Warn(entry.line, "{} cannot be {}, so its default holds; write {}", property.key,
                  Quoted(entry.node->text), property.expected);
      // The default of muster.order is to order as YuniKorn would.
      if (property.key == kOrder && sort_policy) settings.order = *sort_policy;
    }
    if (property.key == kSortPolicy) sort_policy = settings.order;
  }
  for (const auto& [key, entry] : entries) WarnOfUnusedKey(entry, report);
}

std::map<std::string, std::string> PropertiesOf(const Settings& settings) {
  std::map<std::string, std::string> properties;
  if (settings.order == JobOrder::kFair) properties.emplace(kSortPolicy, "fair");
  if (settings.order == JobOrder::kSmallest) properties.emplace(kOrder, "smallest");
  if (!settings.priority_first) properties.emplace(kSortPriority, "disabled");
  if (settings.priority_fence) properties.emplace(kPriorityPolicy, "fence");
  if (settings.priority_offset != 0) {
    properties.emplace(kPriorityOffset, std::to_string(settings.priority_offset));
  }
  if (settings.preemption != PreemptionPolicy::kDefault) {
    properties.emplace(kPreemptionPolicy,
                       settings.preemption == PreemptionPolicy::kFence ? "fence" : "disabled");
  }
  if (settings.preemption_delay != Settings().preemption_delay) {
    properties.emplace(kPreemptionDelay, FormatGoDuration(settings.preemption_delay));
  }
  if (settings.quota_preemption_delay > Duration(0)) {
    properties.emplace(kQuotaDelay, FormatGoDuration(settings.quota_preemption_delay));
  }
  if (settings.weight_millis) {
    properties.emplace(kWeight,
                       fmt::format("{}", static_cast<double>(*settings.weight_millis) / 1000));
  }
  if (settings.start_interval > Duration(0)) {
    properties.emplace(kRate, FormatRate(settings.start_interval));
  }
  if (settings.max_ready) properties.emplace(kMaxReady, std::to_string(*settings.max_ready));
  if (settings.max_arrivals) {
    properties.emplace(kMaxArrivals, std::to_string(*settings.max_arrivals));
  }
  return properties;
}

}  // namespace muster::config
