#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/sql/bundles.h"
#include "store/sql/pool.h"

namespace muster::store::sql {

// A job's row in `jobs`, or what would be there if it were not in a bundle.
struct OwnRow {
  core::Phase phase = core::Phase::kDone;
  std::string state;
  std::string info;
  std::string path;  // From its leaf's row, if there is one.
  // A lone job's. Each is empty if that is in its own table.
  std::string policy;
  std::string spec;
  std::string input;
  std::string events;
};

// Finds a partition's jobs, be they rows or in bundles. A job may leave a bundle at any moment, so
// a row is always sought after the bundles have been. Any thread may call anything.
class OwnRows {
 public:
  OwnRows(const Pool& pool, const std::string& partition)
      : pool_(pool), partition_(partition), bundles_(partition) {}

  // In any phase.
  std::optional<OwnRow> Find(Database& db, JobId id);
  // These three find no draft or expired job.
  std::optional<JobRow> FindJob(Database& db, JobId id);
  std::optional<JobId> FindByRepeatKey(Database& db, const std::string& user,
                                       const std::string& key);
  std::vector<JobRow> Scan(Database& db, JobScan scan);
  // As Store::ScanLiveJobs.
  std::vector<core::StoredJob> ScanLive(Database& db, JobId after, std::size_t limit) const;

 private:
  std::optional<OwnRow> FindRow(Database& db, JobId id) const;

  const Pool& pool_;
  const std::string& partition_;
  Bundles bundles_;
};

}  // namespace muster::store::sql
