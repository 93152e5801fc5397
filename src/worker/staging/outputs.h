#pragma once

#include <string>
#include <vector>

#include "worker/staging/staged.h"
#include "worker/transfer/remote.h"

namespace muster::staging {

// How a task's command ended, for its ActionResult.
struct Ending {
  std::string worker;
  int exit_code = 0;
  WallTime began;
  WallTime ended;
};

struct Shipped {
  BlobId result;             // An ActionResult.
  std::vector<BlobId> kept;  // The largest first.
  std::string remark;        // On what was left out, if anything was.
};

// Uploads an action's outputs, or what a command's globs match, and caches those that are large.
// The task's processes must be gone.
Result<Shipped> ShipOutputs(transfer::Remote& remote, const client::Task& task,
                            const Ending& ending, Effort& effort);

}  // namespace muster::staging
