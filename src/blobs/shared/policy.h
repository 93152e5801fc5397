#pragma once

#include <functional>

#include "base/clock.h"

namespace muster::blobs::shared {

// Only tests change these.
struct Policy {
  // What was used this lately is not evicted. A use is written only if the last that was written is
  // half as old, so whatever a server has found stays for half as long, with no word between
  // servers.
  Duration grace = std::chrono::minutes(10);
  // The least time between rounds of eviction that find too little to evict.
  Duration rest = std::chrono::seconds(5);
  std::function<WallTime()> now = WallNow;
};

}  // namespace muster::blobs::shared
