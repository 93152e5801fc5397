#include "base/request_id.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/compile.h>

#include "base/clock.h"
#include "base/random.h"

namespace muster {
namespace {

constexpr std::size_t kTimeDigits = 14;
constexpr std::size_t kRequestIdDigits = 30;

std::string RequestId(WallTime time, std::uint64_t count) {
  return fmt::format(FMT_COMPILE("{:014x}{:016x}"), time.time_since_epoch().count(), count);
}

}  // namespace

// Within a millisecond, a count from a random start keeps them in order.
std::string NewRequestId() {
  thread_local std::int64_t last_millis = 0;
  thread_local std::uint64_t count = 0;
  const WallTime now = WallNow();
  const std::int64_t millis = ToUnixMillis(now);
  count = std::exchange(last_millis, millis) == millis ? count + 1 : RandomNumber() / 2;
  return RequestId(now, count);
}

std::optional<WallTime> TimeOfRequest(std::string_view id) {
  if (id.size() != kRequestIdDigits) return std::nullopt;
  const std::string_view digits = id.substr(0, kTimeDigits);
  std::uint64_t micros = 0;
  // Capitals would sort otherwise.
  if (std::from_chars(digits.begin(), digits.end(), micros, 16).ptr != digits.end() ||
      std::ranges::any_of(digits, [](char digit) { return digit >= 'A' && digit <= 'F'; })) {
    return std::nullopt;
  }
  return WallTime(Duration(micros));
}

std::string FirstRequestId(WallTime time) { return RequestId(time, 0); }

}  // namespace muster
