#include "config/quantities.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <expected>

#include "base/limits.h"
#include "base/resources.h"
#include "config/bounds.h"
#include "config/fleet_values.h"
#include "config/strict.h"

namespace muster::config {
namespace {

constexpr std::string_view kVcore = "vcore";
constexpr std::string_view kNvidiaGpu = "nvidia.com/gpu";
constexpr std::string_view kBlanks = " \t\r\n";

struct Suffix {
  std::string_view text;
  std::int64_t size;
};

// From small to large.
constexpr auto kSuffixes = std::to_array<Suffix>({{"", 1},
                                                  {"k", 1000},
                                                  {"Ki", 1LL << 10},
                                                  {"M", 1'000'000},
                                                  {"Mi", 1LL << 20},
                                                  {"G", 1'000'000'000},
                                                  {"Gi", 1LL << 30},
                                                  {"T", 1'000'000'000'000},
                                                  {"Ti", 1LL << 40},
                                                  {"P", 1'000'000'000'000'000},
                                                  {"Pi", 1LL << 50},
                                                  {"E", 1'000'000'000'000'000'000},
                                                  {"Ei", 1LL << 60}});

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Stricter than base/units.h, so that a file which passes here also passes in YuniKorn.
std::expected<std::int64_t, std::string_view> ParseQuantity(std::string_view text, bool is_vcore) {
  constexpr std::string_view kTooLarge = "is too large; keep it within 63 bits";
  text = Trim(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string_view unit = Trim(text.substr(digits.size()));
  if (digits.empty() || unit.starts_with('.')) {
    return std::unexpected(
        "is not a whole number without a sign; for a fraction use a smaller unit, as in 500m of "
        "vcore or 512Mi of memory");
  }
  std::int64_t value = 0;
  if (std::from_chars(digits.begin(), digits.end(), value).ec != std::errc()) {
    return std::unexpected(kTooLarge);
  }
  if (is_vcore && unit == "m") return value;
  const auto suffix = std::ranges::find(kSuffixes, unit, &Suffix::text);
  if (suffix == kSuffixes.end()) {
    return std::unexpected(
        "has an unknown suffix; use k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi or Ei, or for vcore m");
  }
  if (__builtin_mul_overflow(value, suffix->size, &value) ||
      __builtin_mul_overflow(value, is_vcore ? 1000 : 1, &value)) {
    return std::unexpected(kTooLarge);
  }
  return value;
}

void WarnOfSurprises(const std::string& type, const Amount& amount, const Report& report) {
  // As megabytes this is 4 TB, and as bytes it is too little for any task.
  constexpr std::int64_t kLeastPlausibleMemory = 4'000'000;
  const std::string lower = Lower(type);
  if (IsDropped(type)) {
    report.Warn(amount.line, "the type {} is ignored; write {}", type,
                type == "cpu" ? kVcore : core::kMemory);
  } else if (type == "pods" || type == "ephemeral-storage" || type.starts_with("hugepages-")) {
    report.Warn(amount.line,
                "{} counts only for tasks that ask for a resource of that name; remove it if "
                "none does",
                Printable(type));
  } else if (lower == "vcores" || (lower != type && (lower == kVcore || lower == core::kMemory))) {
    report.Warn(amount.line, "{} is taken as a named resource; you may mean {}", type,
                lower == core::kMemory ? core::kMemory : kVcore);
  } else if (type == core::kMemory && amount.value > 0 && amount.value < kLeastPlausibleMemory &&
             amount.text == std::to_string(amount.value)) {
    report.Warn(amount.line,
                "memory is {0} bytes; if this file predates YuniKorn 1.0 and means megabytes, "
                "write {0}M, and add m to each vcore",
                amount.value);
  }
}

}  // namespace

Amounts ReadAmounts(const Value& value, const Report& report, const Report& bad_quantities) {
  const std::vector<Value> entries = ReadEntries(value, report);
  if (entries.size() > kMaxResourceTypes) {
    report.Error(value.line, "{} has {} types; keep at most {}", value.key, entries.size(),
                 kMaxResourceTypes);
    return {};
  }
  Amounts amounts;
  for (const Value& entry : entries) {
    const std::optional<std::string> text = ReadText(entry, report);
    if (!text) continue;
    const auto parsed = ParseQuantity(*text, entry.key == kVcore);
    if (!CheckString(entry, entry.key, report)) continue;
    if (entry.key.size() > kMaxNameBytes) {
      report.Error(entry.line, "the type {} is too long; keep it to {} bytes", Quoted(entry.key),
                   kMaxNameBytes);
    } else if (!parsed) {
      bad_quantities.Error(entry.line, "the quantity {} of {} {}", Quoted(*text),
                           Printable(entry.key), parsed.error());
    } else {
      const auto added = amounts.emplace(entry.key, Amount{*parsed, *text, entry.line}).first;
      WarnOfSurprises(added->first, added->second, report);
    }
  }
  if (amounts.contains(std::string(kNvidiaGpu)) && amounts.contains(std::string(core::kGpu))) {
    report.Warn(value.line, "{} and {} are one type, and the smaller amount holds; keep one",
                kNvidiaGpu, core::kGpu);
  }
  return amounts;
}

std::vector<std::string> TypesAbove(const Amounts& amounts, const Amounts& bound) {
  std::vector<std::string> types;
  for (const auto& [type, amount] : amounts) {
    const auto most = bound.find(type);
    if (most != bound.end() && amount.value > most->second.value) types.push_back(type);
  }
  return types;
}

bool AllZero(const Amounts& amounts) {
  return std::ranges::all_of(amounts, [](const auto& entry) { return entry.second.value == 0; });
}

std::string FormatAmount(std::string_view type, std::int64_t value) {
  if (type == kVcore) {
    return value % 1000 == 0 ? std::to_string(value / 1000) : fmt::format("{}m", value);
  }
  Suffix best = kSuffixes.front();
  for (const Suffix& suffix : kSuffixes) {
    if (value >= suffix.size && value % suffix.size == 0) best = suffix;
  }
  return fmt::format("{}{}", value / best.size, best.text);
}

bool IsDropped(std::string_view type) { return type == "cpu" || type == "mem"; }

std::string_view CoreType(std::string_view type) {
  if (type == kVcore) return core::kCpu;
  return type == kNvidiaGpu ? core::kGpu : type;
}

core::Quota ToQuota(const Amounts& amounts) {
  core::Quota quota;
  for (const auto& [type, amount] : amounts) {
    if (IsDropped(type)) continue;
    const std::string_view name = CoreType(type);
    const std::int64_t scale = name == core::kGpu ? kWholeGpu : 1;
    std::int64_t& held = quota.emplace(name, kMaxQuantity).first->second;
    held = std::min(held, std::min(amount.value, kMaxQuantity) * scale);
  }
  return quota;
}

}  // namespace muster::config
