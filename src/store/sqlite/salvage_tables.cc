#include "store/sqlite/salvage_tables.h"

#include <functional>

namespace muster::store::sqlite {
namespace {

using sql::Blob;
using sql::Failure;
using sql::Rows;

bool CopyUntilDamage(sql::Database& from, const char* query,
                     const std::function<void(const Rows&)>& copy) {
  try {
    for (Rows rows = from.Query(query); rows.Next();) copy(rows);
    return true;
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::kDamagedPage) throw;
    return false;
  }
}

// It steps over what it cannot read, a row at a time, and then goes on.
PackedEdits ReadPacked(sql::Database& from, const char* query) {
  constexpr int kMostBadRows = 4096;
  PackedEdits found;
  for (std::int64_t next = 0, bad_rows = 0; bad_rows < kMostBadRows; ++next, ++bad_rows) {
    try {
      for (sql::Rows rows = from.Query(query, next); rows.Next();) {
        next = rows.Integer(0) + 1;
        found.rows.emplace_back(rows.Bytes(1), rows.Bytes(2));
      }
      break;
    } catch (const sql::Failure&) {
      found.is_whole = false;
    }
  }
  return found;
}

}  // namespace

// What is wrong in a row of the index is found when its blob is read.
bool SalvageBlobs(sql::Database& from, sql::Database& to) {
  const bool has_settings =
      CopyUntilDamage(from, "SELECT name, value FROM settings", [&](const Rows& row) {
        to.Run("INSERT OR IGNORE INTO settings VALUES (?1, ?2)", row.Bytes(0), Blob{row.Bytes(1)});
      });
  const bool has_items = CopyUntilDamage(
      from,
      "SELECT key, size, file, used_at, body FROM cache_items LEFT JOIN cache_bytes USING (key)",
      [&](const Rows& row) {
        const Blob key{row.Bytes(0)};
        to.Run("INSERT OR IGNORE INTO cache_items VALUES (?1, ?2, ?3, ?4)", key, row.Integer(1),
               row.Integer(2), row.Integer(3));
        if (row.IsNull(4)) return;
        to.Run("INSERT OR IGNORE INTO cache_bytes VALUES (?1, ?2)", key, Blob{row.Bytes(4)});
      });
  // As blobs::Item::Charge has it.
  to.Run(
      "UPDATE cache_size SET bytes = (SELECT CAST(total(size + iif(file = 0, 128, 0)) AS INTEGER) "
      "FROM cache_items)");
  return has_settings && has_items;
}

bool SalvageJournal(sql::Database& from, sql::Database& to) {
  return CopyUntilDamage(from, "SELECT * FROM journal", [&](const Rows& row) {
    to.Run("INSERT OR IGNORE INTO journal VALUES (?1, ?2, ?3, ?4, ?5, ?6)", row.Bytes(0),
           row.Integer(1), row.Integer(2), row.Bytes(3), row.Bytes(4), Blob{row.Bytes(5)});
  });
}

PackedEdits SalvageArrears(sql::Database& from) {
  return ReadPacked(from, "SELECT rowid, partition, body FROM arrears WHERE rowid >= ?1");
}

PackedEdits SalvageBundles(sql::Database& from) {
  return ReadPacked(from, "SELECT rowid, partition, body FROM bundles WHERE rowid >= ?1");
}

}  // namespace muster::store::sqlite
