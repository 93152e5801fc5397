#pragma once

#include <cstdint>

#include "base/result.h"
#include "core/queues/leaf.h"

namespace muster::core {

// Refuses, with a hint of when to retry, if the leaf has no room for all of `tasks`. Tasks that a
// delay or a dependency holds cannot use the room in the ready queue.
Result<> CheckRoom(Leaf& leaf, std::int64_t tasks, bool held, MonoTime now);

}  // namespace muster::core
