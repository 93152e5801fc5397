#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/sql/database.h"
#include "store/store.h"

// The table `journal`.
namespace muster::store::sql {

void AddToJournal(Database& db, std::string_view partition, const JournalEntry& entry);
// An entry that is damaged says so in its sentence: no decision rests on it.
std::vector<JournalEntry> ScanJournal(Database& db, const std::string& partition,
                                      const JournalScan& scan);
void TrimJournalSlice(Database& db, const std::string& partition, WallTime before);

}  // namespace muster::store::sql
