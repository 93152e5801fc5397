#include "store/sql/arrears.h"

namespace muster::store::sql {

void AddToArrears(Database& db, std::string_view partition, std::string_view encoded,
                  std::int64_t new_jobs) {
  db.Run("INSERT INTO arrears VALUES (?1, ?2)", partition, Blob{encoded});
  if (new_jobs == 0) return;
  db.Run("UPDATE partitions SET owed_jobs = owed_jobs + ?2 WHERE name = ?1", partition, new_jobs);
}

std::int64_t CountArrears(Database& db, std::string_view partition) {
  Rows rows = db.Query("SELECT count(*) FROM arrears WHERE partition = ?1", partition);
  return rows.Next() ? rows.Integer(0) : 0;
}

void AppendArrears(std::string_view encoded, Edits& edits) {
  if (!edits.AddSealed(encoded))
    throw Failure(Failure::Kind::kDamagedRow, "the checksum of a recent commit is wrong");
}

void SettleArrears(Database& db, std::string_view partition) {
  Edits edits;
  for (Rows rows =
           db.Query("SELECT body FROM arrears WHERE partition = ?1 ORDER BY rowid", partition);
       rows.Next();)
    AppendArrears(rows.Bytes(0), edits);
  SettleArrears(db, partition, edits);
}

void SettleArrears(Database& db, std::string_view partition, Edits& edits) {
  db.Run("DELETE FROM arrears WHERE partition = ?1", partition);
  db.Run("UPDATE partitions SET owed_jobs = 0 WHERE name = ?1", partition);
  edits.Apply(db, partition);
}

void VisitArrears(Database& db,
                  const std::function<void(std::string_view, std::string_view)>& visit) {
  for (Rows rows = db.Query("SELECT partition, body FROM arrears ORDER BY rowid"); rows.Next();)
    visit(rows.Bytes(0), rows.Bytes(1));
}

}  // namespace muster::store::sql
