#pragma once

#include <optional>

#include "server/access/caller.h"
#include "store/store.h"

namespace muster::server {

// Anyone may list a job and wait for it. The rest is for its owner and its queue's admins.
// It asks the store, never the engine, so the thread that commits may use it too.
class JobRights {
 public:
  JobRights(store::Store& store, const Caller& caller) : store_(store), caller_(caller) {}

  Result<bool> Controls(const store::JobRow& job);
  // kPermissionDenied unless it does.
  Result<> Require(const store::JobRow& job);

 private:
  store::Store& store_;
  const Caller& caller_;
  std::optional<core::TreeRecord> tree_;  // Read once, and only if it is needed.
};

}  // namespace muster::server
