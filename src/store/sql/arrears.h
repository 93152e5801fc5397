#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "store/sql/edits.h"

// A commit's Edits touch a dozen pages, however few they are, and each job's cost more than the
// rest of its life. So in SQLite they may be committed as one row of `arrears` instead, and settled
// later, many commits' together. Whoever reads the tables that they are for settles them first.
namespace muster::store::sql {

constexpr std::string_view kArrearsName = "a recent commit";

std::int64_t CountNewJobs(const stored::Edits& commit);
std::int64_t CountArrears(Database& db, std::string_view partition);
// It throws if they are damaged.
Edits ReadArrears(Database& db, std::string_view partition);
// Of every partition, oldest first. `visit` must not use this database.
void VisitArrears(
    Database& db,
    const std::function<void(std::string_view partition, std::string_view packed)>& visit);

// The rest need an open transaction.
void AddToArrears(Database& db, std::string_view partition, const stored::Edits& commit);
void ClearArrears(Database& db, std::string_view partition);
// It changes nothing that a reader could tell, so it needs no epoch.
void Settle(Database& db, std::string_view partition, Edits edits);
// The same, but for the newest lone jobs if some of those may soon finish, and then be written
// once. Returns them as one commit, which may be empty.
const stored::Edits& SettleAllButNewest(Database& db, std::string_view partition, Edits& edits);

}  // namespace muster::store::sql
