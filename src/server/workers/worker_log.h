#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/changes.h"

namespace muster::server {

// Logs a line when a worker joins, is set aside, is lost or leaves, going by the records that are
// committed.
class WorkerLog {
 public:
  WorkerLog(const std::string& partition, const std::vector<core::WorkerRecord>& stored);
  void Note(const core::Changes& changes);

 private:
  struct Known {
    std::uint64_t incarnation = 0;
    bool is_lost = false;
    std::string fault;
  };
  static Known StandingOf(const core::WorkerRecord& worker);

  const std::string where_;
  std::unordered_map<std::string, Known> known_;
};

}  // namespace muster::server
