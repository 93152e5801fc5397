#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "config/document.h"
#include "config/quantities.h"
#include "config/report.h"
#include "core/queues/tree_config.h"

namespace muster::config {

struct WrittenLimit {
  int line = 1;
  std::string label;
  std::vector<std::string> users;
  std::vector<std::string> groups;
  Amounts max;
  std::int64_t max_jobs = 0;
  bool intact = true;
};

// One queue's limits on users and groups.
struct WrittenLimits {
  using Index = std::map<std::string, std::size_t>;  // A name's place in `entries`.

  std::vector<WrittenLimit> entries;
  Index users;
  Index groups;
};

WrittenLimits ReadLimits(const Value& value, const Report& report);

// Down to labels and the spelling of quantities.
bool Identical(const WrittenLimits& first, const WrittenLimits& second);

// Against the queue's own `max` and `max_jobs`, and the limits of its ancestors from root down.
void CheckLimits(const WrittenLimits& limits, const Amounts& max, std::int64_t max_jobs,
                 std::span<const WrittenLimits* const> ancestors, const Report& report);

std::vector<core::Limit> ToLimits(const WrittenLimits& limits);

}  // namespace muster::config
