#include "store/sql/arrears.h"

#include <algorithm>

#include "store/sql/bundles.h"
#include "store/sql/job_rows.h"
#include "store/sql/packing.h"

namespace muster::store::sql {

std::int64_t CountNewJobs(const stored::Edits& commit) {
  return std::ranges::count_if(commit.jobs(), IsNew);
}

std::int64_t CountArrears(Database& db, std::string_view partition) {
  Rows rows = db.Query("SELECT count(*) FROM arrears WHERE partition = ?1", partition);
  return rows.Next() ? rows.Integer(0) : 0;
}

Edits ReadArrears(Database& db, std::string_view partition) {
  Edits edits;
  Rows rows = db.Query("SELECT body FROM arrears WHERE partition = ?1 ORDER BY rowid", partition);
  while (rows.Next()) edits.AddPacked(rows.Bytes(0), kArrearsName);
  return edits;
}

void VisitArrears(Database& db,
                  const std::function<void(std::string_view, std::string_view)>& visit) {
  for (Rows rows = db.Query("SELECT partition, body FROM arrears ORDER BY rowid"); rows.Next();)
    visit(rows.Bytes(0), rows.Bytes(1));
}

void AddToArrears(Database& db, std::string_view partition, const stored::Edits& commit) {
  db.Run("INSERT INTO arrears VALUES (?1, ?2)", partition, Blob{Pack(commit)});
  const std::int64_t new_jobs = CountNewJobs(commit);
  if (new_jobs == 0) return;
  db.Run("UPDATE partitions SET owed_jobs = owed_jobs + ?2 WHERE name = ?1", partition, new_jobs);
}

void ClearArrears(Database& db, std::string_view partition) {
  db.Run("DELETE FROM arrears WHERE partition = ?1", partition);
  db.Run("UPDATE partitions SET owed_jobs = 0 WHERE name = ?1", partition);
}

void Settle(Database& db, std::string_view partition, Edits edits) {
  WriteOrBundle(db, partition, edits.MergeJobs());
  edits.ApplyAllButJobs(db, partition);
}

const stored::Edits& SettleAllButNewest(Database& db, std::string_view partition, Edits& edits) {
  Edits all = std::exchange(edits, {});
  std::vector<const JobEdit*> jobs = all.MergeJobs();
  const auto is_unfinished = [](const JobEdit* job) {
    return job->phase() == Number(core::Phase::kLive) && IsOneRow(*job);
  };
  // Only the newest third, so that jobs which go on waiting are seldom kept twice.
  const auto first = std::find_if(jobs.end() - (std::ssize(jobs) / 3), jobs.end(), is_unfinished);
  const auto kept =
      std::stable_partition(first, jobs.end(), [](const JobEdit* job) { return !IsOneRow(*job); });
  WriteOrBundle(db, partition, {jobs.begin(), kept});
  all.ApplyAllButJobs(db, partition);
  return edits.Add({kept, jobs.end()});
}

}  // namespace muster::store::sql
