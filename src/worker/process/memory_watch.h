#pragma once

#include <cstdint>

#include "base/time.h"
#include "worker/process/process_tree.h"

namespace muster::process {

// Enforces a memory limit where the kernel will not, by sampling. It counts resident anonymous and
// shared memory, each page once, and leaves out mapped files, which the kernel can drop.
class MemoryWatch {
 public:
  MemoryWatch(std::int64_t limit, MonoTime started);

  [[nodiscard]] MonoTime next_sample() const { return next_sample_; }
  void Sample(ProcessTree& tree);

  [[nodiscard]] std::int64_t peak() const { return peak_; }
  [[nodiscard]] bool Exceeded() const { return peak_ > limit_; }

 private:
  std::int64_t limit_;
  MonoTime next_sample_;
  std::int64_t peak_ = 0;
  std::int64_t bound_at_last_count_ = 0;
};

}  // namespace muster::process
