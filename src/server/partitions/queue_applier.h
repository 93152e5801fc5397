#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "server/partitions/partitions.h"

namespace muster::server {

// Applies queue files, one at a time. Every partition's new tree is stored in one transaction, and
// only then given to its core. A core that misses that, as in a crash, finds it when it next loads.
class QueueApplier {
 public:
  QueueApplier(store::Catalog& catalog, Partitions& partitions)
      : catalog_(catalog), partitions_(partitions) {}

  struct Request {
    std::string_view text;
    std::string file_name;
    core::Removal removal = core::Removal::kDrain;
    bool dry_run = false;
  };
  struct Plan {
    std::map<std::string, std::vector<core::PlanStep>> steps;  // By partition.
    std::vector<std::string> warnings;
  };
  Result<Plan> Apply(const Request& request);
  // Logs the warnings and the plan.
  Result<> ApplyFile(const std::string& path);

 private:
  using Trees = std::map<std::string, core::TreeChange>;

  // Closes the partitions that `trees` leaves out, and gives them all the next revision.
  Result<> Complete(Trees& trees, core::Removal removal);
  Result<std::vector<core::PlanStep>> PlanOne(const std::string& name,
                                              const core::TreeChange& change);
  Result<std::vector<core::PlanStep>> ApplyOne(const std::string& name,
                                               const core::TreeChange& change);

  store::Catalog& catalog_;
  Partitions& partitions_;
  std::mutex mutex_;
};

}  // namespace muster::server
