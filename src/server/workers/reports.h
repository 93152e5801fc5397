#pragma once

#include "base/result.h"
#include "core/commands.h"
#include "muster/v1/work.pb.h"

namespace muster::server {

// Checks a worker's message, and moves its results out. `is_first` is about its stream.
Result<core::Sync> ReadSync(v1::WorkerMessage& message, bool is_first);

}  // namespace muster::server
