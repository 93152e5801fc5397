#include "store/sql/journal.h"

#include "store/codec.h"
#include "store/micros.h"

namespace muster::store::sql {
namespace {

// In one transaction. Commits wait behind it.
constexpr std::int64_t kRowsPerTrim = 1024;

const char* QueryFor(const JournalScan& scan) {
  if (scan.name.empty()) {
    return scan.newest_first
               ? "SELECT id, subject, name, \"user\", body FROM journal WHERE partition = ?1 AND "
                 "id > ?2 AND id < ?3 AND (?4 = 0 OR subject = ?4) AND name >= ?5 AND "
                 "(?6 = 0 OR \"user\" = ?7) ORDER BY id DESC LIMIT ?8"
               : "SELECT id, subject, name, \"user\", body FROM journal WHERE partition = ?1 AND "
                 "id > ?2 AND id < ?3 AND (?4 = 0 OR subject = ?4) AND name >= ?5 AND "
                 "(?6 = 0 OR \"user\" = ?7) ORDER BY id LIMIT ?8";
  }
  return scan.newest_first
             ? "SELECT id, subject, name, \"user\", body FROM journal INDEXED BY journal_by_name "
               "WHERE partition = ?1 AND id > ?2 AND id < ?3 AND subject = ?4 AND name = ?5 AND "
               "(?6 = 0 OR \"user\" = ?7) ORDER BY id DESC LIMIT ?8"
             : "SELECT id, subject, name, \"user\", body FROM journal INDEXED BY journal_by_name "
               "WHERE partition = ?1 AND id > ?2 AND id < ?3 AND subject = ?4 AND name = ?5 AND "
               "(?6 = 0 OR \"user\" = ?7) ORDER BY id LIMIT ?8";
}

}  // namespace

void AddToJournal(Database& db, std::string_view partition, const JournalEntry& entry) {
  db.Run("INSERT INTO journal VALUES (?1, ?2, ?3, ?4, ?5, ?6)", partition, entry.id, entry.subject,
         entry.name, entry.user, Blob{Encode(entry)});
}

std::vector<JournalEntry> ScanJournal(Database& db, const std::string& partition,
                                      const JournalScan& scan) {
  std::vector<JournalEntry> entries;
  Rows rows =
      db.Query(QueryFor(scan), partition, scan.above, scan.below, scan.subject.value_or(Subject{}),
               scan.name, std::ssize(scan.user), scan.user, static_cast<std::int64_t>(scan.limit));
  while (rows.Next()) {
    JournalEntry& entry = entries.emplace_back();
    entry = {.id = rows.Integer(0),
             .at = Instant(rows.Integer(0)),
             .subject = rows.As<Subject>(1),
             .name = std::string(rows.Bytes(2)),
             .action = "damaged",
             .user = std::string(rows.Bytes(3)),
             .sentence = "the record of this event is damaged"};
    Decode(rows.Bytes(4), entry);
  }
  return entries;
}

void TrimJournalSlice(Database& db, const std::string& partition, WallTime before) {
  db.Run(
      "DELETE FROM journal WHERE partition = ?1 AND id IN "
      "(SELECT id FROM journal WHERE partition = ?1 AND id < ?2 ORDER BY id LIMIT ?3)",
      partition, before, kRowsPerTrim);
}

}  // namespace muster::store::sql
