#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/sql/database.h"
#include "store/store.h"

namespace muster::stored {
class Edits;
}

// The statements on the table `usage`. Those that write need a transaction that is open.
namespace muster::store::sql {

void ListUsage(const std::vector<core::JobChange>& jobs, stored::Edits& edits);
void AddUsage(Database& db, std::string_view partition, std::span<stored::Edits* const> commits);
std::vector<UsageRow> SumUsage(Database& db, const std::string& partition, const UsageQuery& query);

bool HasUsageToFold(Database& db, const std::string& partition, WallTime before);
void FoldUsageSlice(Database& db, const std::string& partition, WallTime before);

// Of every partition, as far as it can be read. Returns whether that was all.
bool SalvageUsage(Database& from, Database& to);

}  // namespace muster::store::sql
