#include "store/sql/bundles.h"

#include <algorithm>

#include "base/request_id.h"
#include "store/micros.h"
#include "store/seal.h"
#include "store/sql/decoding.h"
#include "store/sql/job_rows.h"
#include "store/sql/packing.h"

namespace muster::store::sql {
namespace {

// A reader of one job decodes them all.
constexpr std::size_t kMostBundled = 128;
constexpr std::size_t kFewestBundled = 8;
// A repeated request is sought by its time alone, so no two bundles share a stretch of time. An id
// that is far from the true time would make one stretch over all the later ones.
constexpr Duration kPlausibleRequestAge = std::chrono::minutes(1);

constexpr std::string_view kBundleName = "a bundle of finished jobs";

std::optional<WallTime> TimeOfKey(std::string_view key) {
  constexpr std::string_view kPrefix = JobInfo::kRequestKey;
  return key.starts_with(kPrefix) ? TimeOfRequest(key.substr(kPrefix.size())) : std::nullopt;
}

// Nothing unless it could be bundled.
std::optional<WallTime> RequestedAt(const JobEdit& job) {
  if (job.phase() != Number(core::Phase::kDone) || !job.name().empty() || !IsOneRow(job))
    return std::nullopt;
  const std::optional<WallTime> at = TimeOfKey(job.repeat_key());
  const bool is_plausible = at && abs(Instant(job.finished_at()) - *at) < kPlausibleRequestAge;
  return is_plausible ? at : std::nullopt;
}

class Bundler {
 public:
  Bundler(Database& db, std::string_view partition) : db_(db), partition_(partition) {}

  void Add(const JobEdit& job, WallTime requested_at) {
    if (jobs_.size() == kMostBundled) Close();
    earliest_ = std::min(earliest_, requested_at);
    latest_ = std::max(latest_, requested_at);
    jobs_.push_back(&job);
  }

  void Close() {
    if (jobs_.size() >= kFewestBundled && HasItsTimeToItself()) {
      WriteBundle();
    } else {
      for (const JobEdit* job : jobs_) WriteJob(db_, partition_, *job);
    }
    jobs_.clear();
    earliest_ = WallTime::max();
    latest_ = WallTime::min();
  }

 private:
  // It may touch another at either end.
  [[nodiscard]] bool HasItsTimeToItself() const {
    Rows next = db_.Query(
        "SELECT first_request FROM bundles INDEXED BY bundles_by_request WHERE partition = ?1 AND "
        "last_request > ?2 ORDER BY last_request LIMIT 1",
        partition_, earliest_);
    return earliest_ < latest_ && (!next.Next() || Instant(next.Integer(0)) >= latest_);
  }

  void WriteBundle() {
    // A message on an arena frees nothing, so it can borrow the jobs.
    google::protobuf::Arena arena;
    auto& body = *google::protobuf::Arena::CreateMessage<stored::Edits>(&arena);
    std::int64_t finished_at = 0;
    for (const JobEdit* job : jobs_) {
      body.mutable_jobs()->UnsafeArenaAddAllocated(const_cast<JobEdit*>(job));
      finished_at = std::max(finished_at, job->finished_at());
    }
    db_.Run("INSERT INTO bundles VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", partition_,
            JobId{jobs_.front()->id()}, JobId{jobs_.back()->id()}, earliest_, latest_, finished_at,
            Blob{Pack(body)});
  }

  Database& db_;
  const std::string_view partition_;
  std::vector<const JobEdit*> jobs_;
  WallTime earliest_ = WallTime::max();
  WallTime latest_ = WallTime::min();
};

// last_job, body, at a row.
void Unbundle(Database& db, std::string_view partition, Rows rows) {
  const auto last_job = rows.As<JobId>(0);
  Edits edits;
  edits.AddPacked(rows.Bytes(1), kBundleName);
  rows = Rows(nullptr);
  db.Run("DELETE FROM bundles WHERE partition = ?1 AND last_job = ?2", partition, last_job);
  edits.Apply(db, partition);
}

// The one whose ids lie on both sides of the job's, if the job has no row.
Rows BundleAround(Database& db, std::string_view partition, JobId id) {
  return db.Query(
      "SELECT last_job, body FROM bundles WHERE partition = ?1 AND first_job <= ?2 AND last_job = "
      "(SELECT min(last_job) FROM bundles WHERE partition = ?1 AND last_job >= ?2) "
      "AND NOT EXISTS (SELECT 1 FROM jobs WHERE partition = ?1 AND id = ?2)",
      partition, id);
}

// A draft has an early id, and a row already.
std::uint64_t HighestThatCannotBeBundled(Database& db, std::string_view partition) {
  Rows rows = db.Query(
      "SELECT (SELECT max(last_job) FROM bundles WHERE partition = ?1), (SELECT max(id) FROM jobs "
      "INDEXED BY jobs_open WHERE partition = ?1 AND phase != 3 AND phase = 0)",
      partition);
  rows.Next();
  return std::max(rows.As<std::uint64_t>(0), rows.As<std::uint64_t>(1));
}

Rows BundlesFinishedBefore(Database& db, std::string_view partition, WallTime time) {
  return db.Query(
      "SELECT last_job, body FROM bundles INDEXED BY bundles_done WHERE partition = ?1 AND "
      "finished_at < ?2",
      partition, time);
}

}  // namespace

void WriteOrBundle(Database& db, std::string_view partition, std::span<const JobEdit* const> jobs) {
  const std::uint64_t floor =
      jobs.size() < kFewestBundled ? 0 : HighestThatCannotBeBundled(db, partition);
  Bundler bundler(db, partition);
  for (const JobEdit* job : jobs) {
    if (const std::optional<WallTime> at = job->id() > floor ? RequestedAt(*job) : std::nullopt) {
      bundler.Add(*job, *at);
      continue;
    }
    if (job->is_lone() && !IsNew(*job)) {
      if (Rows around = BundleAround(db, partition, JobId{job->id()}); around.Next())
        Unbundle(db, partition, std::move(around));
    }
    WriteJob(db, partition, *job);
  }
  bundler.Close();
}

void UnbundleFinishedBefore(Database& db, std::string_view partition, WallTime time) {
  Rows rows = BundlesFinishedBefore(db, partition, time);
  bool has_damage = false;
  while (rows.Next()) {
    if (stored::Edits trial; Unseal(rows.Bytes(1), trial)) {
      Unbundle(db, partition, std::move(rows));
      return;
    }
    has_damage = true;
  }
  if (has_damage) throw WrongChecksum(kBundleName);
}

bool HasBundleFinishedBefore(Database& db, std::string_view partition, WallTime time) {
  return BundlesFinishedBefore(db, partition, time).Next();
}

std::string HighestBundledKey(Database& db, std::string_view partition) {
  Rows rows = db.Query("SELECT max(last_request) FROM bundles WHERE partition = ?1", partition);
  if (!rows.Next() || rows.IsNull(0)) return "";
  return JobInfo{.request_id = FirstRequestId(Instant(rows.Integer(0) + 1))}.RepeatKey();
}

void VisitBundles(Database& db, const std::function<void(std::string_view, Edits&)>& visit) {
  for (Rows rows = db.Query("SELECT partition, body FROM bundles"); rows.Next();) {
    Edits edits;
    edits.AddPacked(rows.Bytes(1), kBundleName);
    visit(rows.Bytes(0), edits);
  }
}

// last_job, body
std::shared_ptr<const Bundles::Opened> Bundles::Open(const Rows& rows) {
  const auto last_job = rows.As<JobId>(0);
  std::unique_lock lock(mutex_);
  if (last_ && last_->last_job == last_job) return last_;
  lock.unlock();
  const auto opened = std::make_shared<Opened>(last_job);
  opened->edits.AddPacked(rows.Bytes(1), kBundleName);
  opened->jobs = opened->edits.MergeJobs();
  lock.lock();
  return last_ = opened;
}

Bundles::Found Bundles::Find(Database& db, JobId id) {
  Rows rows = BundleAround(db, partition_, id);
  if (!rows.Next()) return nullptr;
  const std::shared_ptr<const Opened> bundle = Open(rows);
  const auto job = std::ranges::find(bundle->jobs, Number(id), &JobEdit::id);
  return job == bundle->jobs.end() ? nullptr : Found(bundle, *job);
}

std::optional<JobId> Bundles::FindByRepeatKey(Database& db, std::string_view user,
                                              std::string_view key) {
  const std::optional<WallTime> at = TimeOfKey(key);
  if (!at) return std::nullopt;
  Rows rows = db.Query(
      "SELECT last_job, CASE WHEN first_request <= ?2 THEN body END FROM bundles INDEXED BY "
      "bundles_by_request WHERE partition = ?1 AND last_request >= ?2 ORDER BY last_request LIMIT "
      "2",
      partition_, *at);
  while (rows.Next() && !rows.IsNull(1)) {
    for (const std::shared_ptr<const Opened> bundle = Open(rows);
         const JobEdit* job : bundle->jobs) {
      if (job->repeat_key() == key && job->user() == user) return JobId{job->id()};
    }
  }
  return std::nullopt;
}

std::vector<Bundles::Found> Bundles::Scan(Database& db, const JobScan& scan) {
  // Going down, it begins with the one that may hold `after`.
  Rows rows = db.Query(
      scan.newest_first
          ? "SELECT last_job, body FROM bundles WHERE partition = ?1 AND last_job <= coalesce("
            "(SELECT min(last_job) FROM bundles WHERE partition = ?1 AND last_job >= ?2), ?2) "
            "ORDER BY last_job DESC"
          : "SELECT last_job, body FROM bundles WHERE partition = ?1 AND last_job > ?2 "
            "ORDER BY last_job",
      partition_, scan.after);
  std::vector<Found> found;
  while (found.size() < scan.limit && rows.Next()) {
    const std::shared_ptr<const Opened> bundle = Open(rows);
    std::vector<const JobEdit*> jobs = bundle->jobs;
    if (scan.newest_first) std::ranges::reverse(jobs);
    for (const JobEdit* job : jobs) {
      const JobId id{job->id()};
      if (scan.newest_first ? id < scan.after : id > scan.after) found.emplace_back(bundle, job);
    }
  }
  return found;
}

}  // namespace muster::store::sql
