#pragma once

#include "base/result.h"
#include "providers/local/plan.h"

namespace muster::providers {

// The minder has a session of its own, and nothing of this process's but its working directory.
// It is reaped when it ends, however long after its provider that is.
Result<> SpawnMinder(const Assignment& assignment);

}  // namespace muster::providers
