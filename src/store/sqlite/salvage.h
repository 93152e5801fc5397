#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "store/sqlite/store_file.h"

namespace muster::store::sqlite {

struct Salvage {
  bool was_damaged = false;
  bool kept_anything = false;  // A job, a tree, a deployment, a fleet or a token.
  std::uint64_t jobs_kept = 0;
  std::uint64_t jobs_lost = 0;
  std::uint64_t commits_lost = 0;
  std::vector<std::string> remarks;  // What else was lost, and what to do about it.
};

// Copies all that can be read into a new store. `marker` is the one that the source had.
Result<Salvage> CopyReadable(const std::shared_ptr<StoreFile>& source, const Marker& marker,
                             const std::shared_ptr<StoreFile>& target);

}  // namespace muster::store::sqlite
