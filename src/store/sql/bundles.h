#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/sql/edits.h"
#include "store/store.h"

// A row and its indexes cost more than the rest of a quick task's life. So in SQLite, jobs that
// were made and finished within the same arrears share a row of `bundles` instead, if they have one
// small task and no name or key. A bundle never changes: it is taken apart into rows of `jobs`
// before any of its jobs is written again. The ids of two bundles do not interleave.
namespace muster::store::sql {

// These need an open transaction.
// Writes the jobs, which are in order of id, as bundles or as rows.
void WriteOrBundle(Database& db, std::string_view partition, std::span<const JobEdit* const> jobs);
// One in which all finished before that time, if there is any. It throws if all those are damaged.
void UnbundleFinishedBefore(Database& db, std::string_view partition, WallTime time);

bool HasBundleFinishedBefore(Database& db, std::string_view partition, WallTime time);
// No key in a bundle is higher.
std::string HighestBundledKey(Database& db, std::string_view partition);
// Of every partition. `visit` must not use this database.
void VisitBundles(Database& db,
                  const std::function<void(std::string_view partition, Edits& edits)>& visit);

// Reads those of one partition, and remembers the last. Any thread may call anything.
class Bundles {
 public:
  using Found = std::shared_ptr<const JobEdit>;

  explicit Bundles(const std::string& partition) : partition_(partition) {}

  // Null if it is in none.
  Found Find(Database& db, JobId id);
  std::optional<JobId> FindByRepeatKey(Database& db, std::string_view user, std::string_view key);
  // In the order of the scan. There may be more than its limit.
  std::vector<Found> Scan(Database& db, const JobScan& scan);

 private:
  struct Opened {
    JobId last_job{};
    Edits edits;
    std::vector<const JobEdit*> jobs;
  };
  std::shared_ptr<const Opened> Open(const Rows& rows);

  const std::string& partition_;
  std::mutex mutex_;
  std::shared_ptr<const Opened> last_;
};

}  // namespace muster::store::sql
