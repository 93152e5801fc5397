#pragma once

#include <cstdint>

#include "base/time.h"

// Instants as they are stored: microseconds since 1970.
namespace muster::store {

inline std::int64_t Micros(WallTime time) { return time.time_since_epoch().count(); }
inline WallTime Instant(std::int64_t micros) { return WallTime(Duration(micros)); }

}  // namespace muster::store
