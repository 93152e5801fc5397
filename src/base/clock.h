#pragma once

#include "base/time.h"

namespace muster {

inline MonoTime MonoNow() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }
inline WallTime WallNow() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
inline Now ReadClocks() { return {.mono = MonoNow(), .wall = WallNow()}; }

}  // namespace muster
