#pragma once

#include <filesystem>

#include "store/sqlite/salvage.h"

namespace muster::store::sqlite {

// Copies every job that can be read whole into a new store. If anything was damaged, that takes the
// old one's place, and the old files are moved to the directory `originals`. It fails, and
// changes nothing, if a damaged store has nothing to keep.
Result<Salvage> Repair(const Options& options, const std::filesystem::path& originals);

}  // namespace muster::store::sqlite
