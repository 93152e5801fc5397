#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "muster/v1/queues.pb.h"
#include "server/partitions/partitions.h"

namespace muster::server {

// Applies queue files, one at a time. Every partition's new tree is stored in one transaction, and
// only then given to its core. A core that misses that, as in a crash, finds it when it next loads.
class QueueApplier {
 public:
  // The last two are null for a server that is alone.
  QueueApplier(store::Catalog& catalog, Partitions& partitions, Directory* directory,
               Relays* relays)
      : catalog_(catalog), partitions_(partitions), directory_(directory), relays_(relays) {}

  using Request = v1::ApplyQueuesRequest;
  using Plan = v1::ApplyQueuesResponse;

  // With `authorization` it asks other servers what the file would do to their partitions.
  Result<Plan> Apply(const Request& request, std::string_view authorization,
                     const std::string& user = "");
  // The answer to that.
  Result<Plan> PlanFor(const std::string& partition, const Request& request);
  // Logs the warnings.
  Result<> ApplyFile(const std::string& path, std::string_view authorization);

 private:
  using Trees = std::map<std::string, core::TreeChange>;

  // Closes the partitions that `trees` leaves out, and gives them all the next revision.
  Result<> Complete(Trees& trees, core::Removal removal);
  Result<Plan> PlanHere(const std::string& name, const core::TreeChange& change);
  Result<Plan> PlanAtOwner(const std::string& name, const core::TreeChange& change,
                           const Request& request, std::string_view authorization);
  Result<Plan> ApplyHere(const std::string& name, const core::TreeChange& change);
  Result<> AwaitOwners(const Trees& trees);

  store::Catalog& catalog_;
  Partitions& partitions_;
  Directory* const directory_;
  Relays* const relays_;
  std::mutex mutex_;
};

}  // namespace muster::server
