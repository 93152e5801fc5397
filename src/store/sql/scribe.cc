#include "store/sql/scribe.h"

#include <algorithm>

#include "base/limits.h"
#include "store/seal.h"
#include "store/sql/arrears.h"

namespace muster::store::sql {
namespace {

// A commit or a read waits while these are settled.
constexpr int kMostRows = 512;
constexpr std::size_t kMostBytes = 6 * kMiB;
// Arrears are written twice, which large inputs and results would not repay.
constexpr std::size_t kMostBytesPerJob = 2 * kKiB;

// Its size must have been taken.
bool HasSmallJobs(const stored::Edits& commit) {
  std::size_t bytes = 0;
  for (const stored::Edits::Job& job : commit.jobs()) bytes += job.GetCachedSize();
  return bytes <= commit.jobs_size() * kMostBytesPerJob;
}

}  // namespace

void Scribe::NoteSettled() {
  edits_.Clear();
  rows_ = 0;
  bytes_ = 0;
  has_arrears_ = false;
  const std::scoped_lock lock(keys_mutex_);
  keys_in_arrears_.clear();
}

Result<> Scribe::Begin(const std::function<Result<>(Database&)>& take_over) {
  const std::scoped_lock lock(writing_);
  is_owner_ = false;
  MUSTER_TRY(pool_.Write([&](Database& db) {
    if (pool_.commits_before_arrears()) SettleArrears(db, partition_);
    return take_over(db);
  }));
  NoteSettled();
  const std::scoped_lock keys_lock(keys_mutex_);
  highest_.clear();
  is_owner_ = true;
  return {};
}

void Scribe::RaiseHighest(const Writes& writes) {
  const std::scoped_lock lock(keys_mutex_);
  for (const auto& [id, job] : writes.new_jobs) {
    std::string& highest = highest_[job.info.user].key;
    if (std::string key = job.info.RepeatKey(); key > highest) highest = std::move(key);
  }
}

Result<> Scribe::Commit(const Writes& writes, const std::function<void(Database&)>& write_rest) {
  RaiseHighest(writes);
  const std::optional<int> patience = pool_.commits_before_arrears();
  const std::scoped_lock lock(writing_);
  const stored::Edits& commit = edits_.Add(writes);
  const bool is_unread = is_owner_ && patience && unread_commits_ >= *patience;
  if (!is_unread) ++unread_commits_;
  const std::size_t bytes = is_unread ? commit.ByteSizeLong() : 0;
  // With little room left, reads must not need any.
  const bool defers = is_unread && rows_ < kMostRows && bytes_ + bytes < kMostBytes &&
                      HasSmallJobs(commit) && pool_.CheckSpace();
  const Result<> committed = pool_.WriteAndMark([&](Database& db) -> Result<> {
    write_rest(db);
    if (defers) {
      AddToArrears(db, partition_, Seal(commit), std::ssize(writes.new_jobs));
    } else if (!patience || (is_owner_ && !has_arrears_)) {
      edits_.Apply(db, partition_);
    } else if (is_owner_ && CountArrears(db, partition_) == rows_) {
      SettleArrears(db, partition_, edits_);
    } else {  // Someone else may have settled some.
      SettleArrears(db, partition_);
      Edits own;
      own.Add(writes);
      own.Apply(db, partition_);
    }
    return {};
  });
  if (!committed) {
    is_owner_ = false;  // It may have happened or not.
    edits_.Clear();
  } else if (!defers) {
    NoteSettled();
  } else {
    ++rows_;
    bytes_ += bytes;
    has_arrears_ = true;
    const std::scoped_lock keys_lock(keys_mutex_);
    for (const auto& [id, job] : writes.new_jobs)
      keys_in_arrears_[{job.info.user, job.info.RepeatKey()}] = id;
  }
  return committed;
}

Result<> Scribe::Settle() {
  if (!pool_.commits_before_arrears() || pool_.is_salvaging()) return {};
  unread_commits_ = 0;
  if (is_owner_ && !has_arrears_) return {};
  if (!is_owner_) {
    MUSTER_ASSIGN(const bool has_any,
                  pool_.Read([&](Database& db) { return CountArrears(db, partition_) > 0; }));
    if (!has_any) return {};
  }
  const std::scoped_lock lock(writing_);
  if (is_owner_ && !has_arrears_) return {};
  MUSTER_TRY(pool_.Write([&](Database& db) -> Result<> {
    SettleArrears(db, partition_);
    return {};
  }));
  NoteSettled();
  return {};
}

Result<bool> Scribe::IsBeyondHighest(const std::string& user, const std::string& key) {
  std::unique_lock lock(keys_mutex_);
  if (const Highest& known = highest_[user]; known.is_read) return key > known.key;
  lock.unlock();
  MUSTER_ASSIGN(const std::string stored, pool_.Read([&](Database& db) {
    Rows rows = db.Query(
        "SELECT repeat_key FROM jobs INDEXED BY jobs_by_key WHERE partition = ?1 AND \"user\" = ?2 "
        "AND repeat_key != '' ORDER BY repeat_key DESC LIMIT 1",
        partition_, user);
    return std::string(rows.Next() ? rows.Bytes(0) : "");
  }));
  lock.lock();
  Highest& known = highest_[user];
  known = {.key = std::max(known.key, stored), .is_read = true};
  return key > known.key;
}

Result<std::optional<JobId>> Scribe::FindByRepeatKey(const std::string& user,
                                                     const std::string& key) {
  if (is_owner_) {
    MUSTER_ASSIGN(const bool is_new, IsBeyondHighest(user, key));
    if (is_new) return std::nullopt;
    const std::scoped_lock lock(keys_mutex_);
    if (const auto found = keys_in_arrears_.find(UsersKey(user, key));
        found != keys_in_arrears_.end())
      return found->second;
  } else {
    MUSTER_TRY(Settle());
  }
  return pool_.ReadOneRow([&](Database& db) -> std::optional<JobId> {
    Rows rows = db.Query(
        "SELECT id FROM jobs INDEXED BY jobs_by_key WHERE partition = ?1 AND \"user\" = ?2 AND "
        "repeat_key = ?3 AND repeat_key != '' AND phase BETWEEN 1 AND 3 ORDER BY id DESC LIMIT 1",
        partition_, user, key);
    if (!rows.Next()) return std::nullopt;
    return rows.As<JobId>(0);
  });
}

}  // namespace muster::store::sql
