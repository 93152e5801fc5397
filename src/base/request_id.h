#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

// What a client makes up so that it can safely repeat a submission: 14 hex digits of microseconds,
// and 16 more. The time comes first, so that a server can tell a new one without looking.
namespace muster {

std::string NewRequestId();
// Nothing if it has another form, as a user's own may.
std::optional<WallTime> TimeOfRequest(std::string_view id);
// Every id of an earlier time sorts before this.
std::string FirstRequestId(WallTime time);

}  // namespace muster
