#include "cli/formats/fields.h"

#include <absl/time/time.h>

namespace muster::cli {

std::optional<std::string> Timestamp(std::int64_t unix_millis) {
  if (unix_millis == 0) return std::nullopt;
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(unix_millis),
                          absl::UTCTimeZone());
}

}  // namespace muster::cli
