#include "cli/formats/fields.h"

#include <algorithm>

#include <absl/time/time.h>

#include "base/units.h"

namespace muster::cli {

std::optional<std::string> Timestamp(std::int64_t unix_millis) {
  if (unix_millis == 0) return std::nullopt;
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(unix_millis),
                          absl::UTCTimeZone());
}

// The clocks of two machines can disagree about which came first.
std::string Between(std::int64_t from_unix_millis, std::int64_t to_unix_millis) {
  return FormatDuration(FromMillis(std::max<std::int64_t>(to_unix_millis - from_unix_millis, 0)));
}

}  // namespace muster::cli
