#pragma once

#include <cstddef>

namespace muster::core {

// Starts loading a whole object. In a large pool most workers and jobs have left the cache by
// their next turn, and to wait for their fields one by one is what placement would mostly do.
inline void Warm(const void* object, std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t offset = 0; offset < bytes; offset += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(object) + offset);
}

}  // namespace muster::core
