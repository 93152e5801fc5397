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

void AddToArrears(Database& db, std::string_view partition, std::string_view encoded,
                  std::int64_t new_jobs);
std::int64_t CountArrears(Database& db, std::string_view partition);
// In an open transaction. It changes nothing that a reader could tell, so it needs no epoch.
void SettleArrears(Database& db, std::string_view partition);
// The same, for one who has them all at hand.
void SettleArrears(Database& db, std::string_view partition, Edits& edits);
// Of every partition, oldest first. `visit` must not use this database.
void VisitArrears(
    Database& db,
    const std::function<void(std::string_view partition, std::string_view encoded)>& visit);
// It throws if they are damaged.
void AppendArrears(std::string_view encoded, Edits& edits);

}  // namespace muster::store::sql
