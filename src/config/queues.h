#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "config/document.h"
#include "config/quantities.h"
#include "config/report.h"
#include "config/user_limits.h"
#include "core/queues/tree_config.h"

// A partition's queues, each with what the checks between queues need to know of how it was
// written.
namespace muster::config {

// Of a queue or a child template.
struct WrittenQuota {
  Amounts guaranteed;
  Amounts max;
  std::int64_t max_jobs = 0;
  int max_jobs_line = 1;
  // Errors may have hidden these.
  bool guaranteed_is_known = true;
  bool max_jobs_is_known = true;
};

struct WrittenQueue {
  int line = 1;
  core::QueueConfig config;
  WrittenQuota quota;
  // Its own or the nearest above, if it is a parent.
  std::shared_ptr<const WrittenQuota> child_template;
  WrittenLimits limits;
  std::vector<WrittenQueue> children;
};

struct WrittenTree {
  WrittenQueue root;
  bool shape_is_known = true;  // No error has hidden a queue, its name or whether it is a parent.
};

// From a partition's keys. Inheritance is resolved, and each queue is checked by itself.
WrittenTree ReadQueues(const Value& queues, const Value& limits, bool quota_preemption,
                       const Report& report);

// Root first, and each after its parent.
std::vector<core::QueueConfig> Flatten(WrittenQueue root);

}  // namespace muster::config
