#pragma once

#include <string>
#include <utility>
#include <vector>

#include "store/sql/database.h"

namespace muster::store::sqlite {

// Copies the settings, which tie the store to its blobs, and the index of those blobs. False if
// some could not be read.
bool SalvageBlobs(sql::Database& from, sql::Database& to);
// Likewise.
bool SalvageJournal(sql::Database& from, sql::Database& to);

struct PackedEdits {
  std::vector<std::pair<std::string, std::string>> rows;  // Partitions and bodies, oldest first.
  bool is_whole = true;
};
PackedEdits SalvageArrears(sql::Database& from);
PackedEdits SalvageBundles(sql::Database& from);

}  // namespace muster::store::sqlite
