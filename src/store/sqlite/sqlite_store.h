#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "store/catalog.h"

namespace muster::store::sqlite {

struct Options {
  std::filesystem::path path;
  // Where a new partition's attempt ids begin. Given the time in microseconds, they pass those of
  // any earlier store, so a worker that outlives a wiped store cannot confuse its attempts with
  // ours.
  AttemptId first_attempt{1};
  // For a damaged store: the marker is not checked, and a job is read without its leaf's row.
  bool salvaging = false;
  int commits_before_arrears = 16;  // As sql::Pool has it.
};

// Creates the store if it does not exist. The caller makes sure that no other process has it open.
// The file stays open while the catalog or any of its partitions is.
Result<std::unique_ptr<Catalog>> OpenCatalog(const Options& options);
// The same, for a caller that wants only the default partition.
Result<std::unique_ptr<Store>> Open(const Options& options);

}  // namespace muster::store::sqlite
