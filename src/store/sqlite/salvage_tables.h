#pragma once

#include "store/sql/database.h"

namespace muster::store::sqlite {

// Copies the settings, which tie the store to its blobs, and the index of those blobs. False if
// some could not be read.
bool SalvageBlobs(sql::Database& from, sql::Database& to);
// Likewise.
bool SalvageJournal(sql::Database& from, sql::Database& to);

}  // namespace muster::store::sqlite
