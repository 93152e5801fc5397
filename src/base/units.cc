#include "base/units.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/limits.h"
#include "base/resources.h"

namespace muster {
namespace {

// Holds any 18 digits times any unit.
using Wide = unsigned __int128;

constexpr std::size_t kMaxDigits = 18;
constexpr std::string_view kDigits = "0123456789";

struct Unit {
  std::string_view suffix;
  std::int64_t size = 1;
  int exponent = 0;  // A further power of ten.
};

constexpr std::int64_t Binary(int power) { return std::int64_t{1} << (10 * power); }

constexpr auto kKubernetesUnits = std::to_array<Unit>({
    {"", 1},
    {"n", 1, -9},
    {"u", 1, -6},
    {"m", 1, -3},
    {"k", 1, 3},
    {"K", 1, 3},
    {"M", 1, 6},
    {"G", 1, 9},
    {"T", 1, 12},
    {"P", 1, 15},
    {"E", 1, 18},
    {"Ki", Binary(1)},
    {"Mi", Binary(2)},
    {"Gi", Binary(3)},
    {"Ti", Binary(4)},
    {"Pi", Binary(5)},
    {"Ei", Binary(6)},
});

// Docker's spellings. Nobody who writes "512m" of memory means half a byte.
constexpr auto kDockerUnits = std::to_array<Unit>({
    {"b", 1},
    {"kb", Binary(1)},
    {"m", Binary(2)},
    {"mb", Binary(2)},
    {"g", Binary(3)},
    {"gb", Binary(3)},
    {"t", Binary(4)},
    {"tb", Binary(4)},
});

constexpr std::int64_t kMillisecond = 1000;
constexpr std::int64_t kSecond = 1000 * kMillisecond;
constexpr std::int64_t kMinute = 60 * kSecond;
constexpr std::int64_t kHour = 60 * kMinute;
constexpr std::int64_t kDay = 24 * kHour;

constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"us", 1}, {"ms", kMillisecond}, {"s", kSecond}, {"m", kMinute}, {"h", kHour}, {"d", kDay}});

std::optional<Unit> FindUnit(std::span<const Unit> units, std::string_view suffix) {
  const auto unit = std::ranges::find(units, suffix, &Unit::suffix);
  return unit == units.end() ? std::nullopt : std::optional(*unit);
}

// Removes the start of `text` up to `end`, which may be npos, and returns it.
std::string_view TakeUpTo(std::string_view& text, std::size_t end) {
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

std::string_view TakeDigits(std::string_view& text) {
  return TakeUpTo(text, text.find_first_not_of(kDigits));
}

bool TakePrefix(std::string_view& text, char prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(1);
  return true;
}

// digits * 10^exponent
struct Decimal {
  Wide digits = 0;
  int exponent = 0;
};

// Takes "12", "1.5" or ".5" off the front of `text`. The error completes "it ...".
std::expected<Decimal, std::string_view> TakeDecimal(std::string_view& text) {
  if (text.starts_with('-')) return std::unexpected("is negative");
  std::string digits(TakeDigits(text));
  const std::string_view fraction = TakePrefix(text, '.') ? TakeDigits(text) : "";
  digits += fraction;
  if (digits.empty()) return std::unexpected("lacks a number");

  Decimal number{.exponent = -static_cast<int>(fraction.size())};
  digits.erase(0, digits.find_first_not_of('0'));
  for (; digits.ends_with('0'); digits.pop_back()) ++number.exponent;
  if (digits.size() > kMaxDigits) return std::unexpected("has too many digits");
  for (const char digit : digits) number.digits = number.digits * 10 + (digit - '0');
  return number;
}

// "e3", "E-2"
std::optional<Unit> ExponentUnit(std::string_view suffix) {
  if (!TakePrefix(suffix, 'e') && !TakePrefix(suffix, 'E')) return std::nullopt;
  const bool negative = !TakePrefix(suffix, '+') && TakePrefix(suffix, '-');
  const std::string_view digits = TakeDigits(suffix);
  if (digits.empty() || digits.size() > 3 || !suffix.empty()) return std::nullopt;
  int exponent = 0;
  for (const char digit : digits) exponent = exponent * 10 + (digit - '0');
  return Unit{.exponent = negative ? -exponent : exponent};
}

std::optional<Unit> KubernetesUnit(std::string_view suffix) {
  const std::optional<Unit> unit = FindUnit(kKubernetesUnits, suffix);
  return unit ? unit : ExponentUnit(suffix);
}

std::optional<Unit> ByteUnit(std::string_view suffix) {
  if (const auto unit = FindUnit(kDockerUnits, suffix)) return unit;
  if (suffix.ends_with('B')) suffix.remove_suffix(1);
  const std::optional<Unit> named = FindUnit(kKubernetesUnits, suffix);
  if (named && named->exponent < 0) return std::nullopt;
  return KubernetesUnit(suffix);
}

struct Amount {
  std::int64_t rounded_up = 0;
  bool exact = true;
};

// Nothing if the product is above `limit`.
std::optional<Amount> Multiply(const Decimal& number, const Unit& unit, std::int64_t limit) {
  Wide value = number.digits * unit.size;
  bool exact = true;
  int exponent = number.exponent + unit.exponent;
  for (; exponent < 0; ++exponent) {
    exact = exact && value % 10 == 0;
    value = (value + 9) / 10;
  }
  for (; exponent > 0 && value <= static_cast<Wide>(limit); --exponent) value *= 10;
  if (value > static_cast<Wide>(limit)) return std::nullopt;
  return Amount{.rounded_up = static_cast<std::int64_t>(value), .exact = exact};
}

// What is being parsed, for messages.
struct Kind {
  std::string_view name;
  std::string_view examples;

  [[nodiscard]] std::unexpected<Error> Refuse(std::string_view text, std::string_view why) const {
    return Fail(Code::kInvalid, "\"{}\" is not {}: it {}; write for example {}", text, name, why,
                examples);
  }
};

constexpr Kind kDuration{"a duration", "500ms, 90s, 1h30m or 7d"};
constexpr Kind kCpu{"an amount of CPU", "2, 0.5 or 500m"};
constexpr Kind kGpus{"a number of GPUs", "1, 8 or 0.25"};
constexpr Kind kBytes{"a size", "512Mi, 4G or 4GiB"};
constexpr Kind kCount{"a count", "3 or 10M"};

// The quantity times 10^scale.
Result<Amount> ParseQuantity(std::string_view text, const Kind& kind,
                             std::optional<Unit> (*find_unit)(std::string_view), int scale = 0) {
  std::string_view rest = text;
  TakePrefix(rest, '+');
  auto number = TakeDecimal(rest);
  if (!number) return kind.Refuse(text, number.error());
  number->exponent += scale;
  const std::optional<Unit> unit = find_unit(rest);
  if (!unit) return kind.Refuse(text, fmt::format("has the unknown unit \"{}\"", rest));
  const std::optional<Amount> amount = Multiply(*number, *unit, kMaxQuantity);
  if (!amount) return kind.Refuse(text, "is too large");
  return *amount;
}

std::uint64_t Magnitude(std::int64_t value) {
  return value < 0 ? 0 - static_cast<std::uint64_t>(value) : value;
}

std::string_view Sign(std::int64_t value) { return value < 0 ? "-" : ""; }

std::uint64_t RoundedRatio(Wide amount, Wide unit) {
  return static_cast<std::uint64_t>((amount + unit / 2) / unit);
}

// "1.5", "2"
std::string FormatTenths(std::uint64_t tenths) {
  return tenths % 10 == 0 ? std::to_string(tenths / 10)
                          : fmt::format("{}.{}", tenths / 10, tenths % 10);
}

std::string FormatMicros(std::uint64_t micros) {
  if (micros == 0) return "0s";
  if (micros < kMillisecond) return fmt::format("{}us", micros);
  if (const auto millis = RoundedRatio(micros, kMillisecond); millis < 1000) {
    return fmt::format("{}ms", millis);
  }
  if (const auto tenths = RoundedRatio(micros, kSecond / 10); tenths < 600) {
    return FormatTenths(tenths) + "s";
  }
  // The first pair of neighbouring units in which the larger does not overflow into a third.
  for (std::size_t i = 2;; ++i) {
    const Unit& minor = kTimeUnits[i];
    const Unit& major = kTimeUnits[i + 1];
    const std::uint64_t count = RoundedRatio(micros, minor.size);
    if (i + 2 < kTimeUnits.size() &&
        count >= static_cast<std::uint64_t>(kTimeUnits[i + 2].size / minor.size)) {
      continue;
    }
    const std::uint64_t per_major = major.size / minor.size;
    std::string text = fmt::format("{}{}", count / per_major, major.suffix);
    if (count % per_major != 0) text += fmt::format("{}{}", count % per_major, minor.suffix);
    return text;
  }
}

std::string FormatByteCount(std::uint64_t bytes) {
  // From large to small.
  constexpr auto kUnits = std::to_array<Unit>({{"Pi", Binary(5)},
                                               {"P", 1'000'000'000'000'000},
                                               {"Ti", Binary(4)},
                                               {"T", 1'000'000'000'000},
                                               {"Gi", Binary(3)},
                                               {"G", 1'000'000'000},
                                               {"Mi", Binary(2)},
                                               {"M", 1'000'000},
                                               {"Ki", Binary(1)},
                                               {"k", 1000}});
  // Measured memory is always a whole number of Ki, but "1363148Ki" tells a reader little.
  constexpr std::uint64_t kLongestCount = 9999;
  for (const Unit& unit : kUnits) {
    const std::uint64_t count = bytes / unit.size;
    if (count > 0 && count <= kLongestCount && bytes % unit.size == 0) {
      return fmt::format("{}{}", count, unit.suffix);
    }
  }
  for (const Unit& unit : kUnits) {
    if (unit.suffix.ends_with('i') && bytes / unit.size > 0) {
      return fmt::format("{}{}", FormatTenths(RoundedRatio(Wide{bytes} * 10, unit.size)),
                         unit.suffix);
    }
  }
  return std::to_string(bytes);
}

}  // namespace

Result<Duration> ParseDuration(std::string_view text) {
  if (text == "0") return Duration(0);
  std::string_view rest = text;
  Duration total{0};
  do {
    const auto number = TakeDecimal(rest);
    if (!number) return kDuration.Refuse(text, number.error());
    const std::string_view suffix = TakeUpTo(rest, rest.find_first_of("0123456789."));
    if (suffix.empty()) return kDuration.Refuse(text, "needs a unit");
    const std::optional<Unit> unit = FindUnit(kTimeUnits, suffix);
    if (!unit) return kDuration.Refuse(text, fmt::format("has the unknown unit \"{}\"", suffix));
    const std::optional<Amount> part = Multiply(*number, *unit, (kMaxDuration - total).count());
    if (!part) return kDuration.Refuse(text, "is above " + FormatDuration(kMaxDuration));
    total += Duration(part->rounded_up);
  } while (!rest.empty());
  return total;
}

Result<std::int64_t> ParseCpuMillis(std::string_view text) {
  MUSTER_ASSIGN(const Amount millis, ParseQuantity(text, kCpu, KubernetesUnit, /*scale=*/3));
  return millis.rounded_up;
}

Result<std::int64_t> ParseBytes(std::string_view text) {
  MUSTER_ASSIGN(const Amount bytes, ParseQuantity(text, kBytes, ByteUnit));
  return bytes.rounded_up;
}

Result<std::int64_t> ParseCount(std::string_view text) {
  MUSTER_ASSIGN(const Amount count, ParseQuantity(text, kCount, KubernetesUnit));
  if (!count.exact) return kCount.Refuse(text, "is not a whole number");
  return count.rounded_up;
}

Result<std::int64_t> ParseGpuMillis(std::string_view text) {
  MUSTER_ASSIGN(const Amount millis, ParseQuantity(text, kGpus, KubernetesUnit, /*scale=*/3));
  MUSTER_TRY(CheckGpuMillis(millis.rounded_up));
  return millis.rounded_up;
}

Result<> CheckGpuMillis(std::int64_t millis) {
  if (millis < kWholeGpu || millis % kWholeGpu == 0) return {};
  return Fail(Code::kInvalid,
              "{} GPUs is neither a part of one card nor whole cards; ask for {} or {}",
              FormatCpu(millis), millis / kWholeGpu, (millis / kWholeGpu) + 1);
}

std::string FormatDuration(Duration duration) {
  return fmt::format("{}{}", Sign(duration.count()), FormatMicros(Magnitude(duration.count())));
}

std::string FormatCpu(std::int64_t millis) {
  std::string text =
      fmt::format("{}{}.{:03}", Sign(millis), Magnitude(millis) / 1000, Magnitude(millis) % 1000);
  while (text.ends_with('0')) text.pop_back();
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string FormatBytes(std::int64_t bytes) {
  return fmt::format("{}{}", Sign(bytes), FormatByteCount(Magnitude(bytes)));
}

}  // namespace muster
