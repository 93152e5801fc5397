#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>

#include "base/result.h"

namespace muster::transfer {

// Stops and follows work on files, which may take any time. What is stopped is kCancelled.
struct Watch {
  std::stop_token stop;
  // Called on the working thread after each step, with the bytes that it moved, which may be none.
  std::function<void(std::int64_t bytes)> on_progress;

  Result<> Step(std::int64_t bytes = 0) const {
    if (stop.stop_requested()) return Fail(Code::kCancelled, "stopped");
    if (on_progress) on_progress(bytes);
    return {};
  }
};

}  // namespace muster::transfer
