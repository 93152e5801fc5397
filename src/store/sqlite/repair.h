#pragma once

#include <cstdint>
#include <filesystem>

#include "store/sqlite/sqlite_store.h"

namespace muster::store::sqlite {

struct Salvage {
  bool was_damaged = false;
  std::uint64_t jobs_kept = 0;
  std::uint64_t jobs_lost = 0;
  std::uint64_t commits_lost = 0;
};

// Copies every job that can be read whole into a new store. If anything was damaged, that takes the
// old one's place, and the old files are moved to the directory `originals`.
Result<Salvage> Repair(const Options& options, const std::filesystem::path& originals);

}  // namespace muster::store::sqlite
