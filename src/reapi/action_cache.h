#pragma once

#include <optional>
#include <string>

#include "blobs/cache.h"
#include "blobs/tree.h"

// Results by their action. Each partition has its own, since it has its own workers.
namespace muster::reapi {

// Renews every blob that the result names, those in its trees too. False if any is gone.
Result<bool> RenewOutputs(blobs::Cache& cache, const re::ActionResult& result);
// Only one whose outputs are all there.
Result<std::optional<re::ActionResult>> FindResult(blobs::Cache& cache,
                                                   const std::string& partition,
                                                   const blobs::BlobId& action);
Result<> StoreResult(blobs::Cache& cache, const std::string& partition, const blobs::BlobId& action,
                     const re::ActionResult& result);

struct Inlining {
  bool of_stdout = false;
  bool of_stderr = false;
  std::vector<std::string> files;
};
// As far as one message allows. The digests stay.
void Inline(blobs::Cache& cache, const Inlining& wanted, re::ActionResult& result);

}  // namespace muster::reapi
