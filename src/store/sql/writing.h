#pragma once

#include <string>
#include <vector>

#include "store/rows.h"
#include "store/sql/database.h"

// The statements of a transaction that the caller has opened.
namespace muster::store::sql {

// Unless it exists.
void AddPartition(Database& db, const std::string& partition, AttemptId first_attempt);
void WriteWantedTree(Database& db, const std::string& partition, const core::TreeChange& change);
void WriteToken(Database& db, const TokenRow& token);
// All but those that are Edits.
void WriteRows(Database& db, const std::string& partition, const Writes& writes);

std::vector<BlobUse> BlobsOfNextSlice(Database& db, const std::string& partition,
                                      const std::vector<JobId>& jobs);
void PurgeSlice(Database& db, const std::string& partition, const std::vector<JobId>& jobs);

}  // namespace muster::store::sql
