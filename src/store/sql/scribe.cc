#include "store/sql/scribe.h"

#include <algorithm>

#include "base/limits.h"
#include "store/sql/arrears.h"
#include "store/sql/bundles.h"
#include "store/sql/job_rows.h"

namespace muster::store::sql {
namespace {

// A commit or a read waits while these are settled.
constexpr int kMostRows = 512;
constexpr std::size_t kMostBytes = 6 * kMiB;
// Arrears are written twice, which large inputs and results would not repay.
constexpr std::size_t kMostBytesPerJob = 2 * kKiB;

// With so many, to defer a commit adds little even if a read must settle it at once.
constexpr std::int64_t kNewJobsWorthARead = 64;

// Its size must have been taken.
bool HasSmallJobs(const stored::Edits& commit) {
  std::size_t bytes = 0;
  for (const JobEdit& job : commit.jobs()) bytes += job.GetCachedSize();
  return bytes <= commit.jobs_size() * kMostBytesPerJob;
}

}  // namespace

Result<> Scribe::Begin(const std::function<Result<>(Database&)>& take_over) {
  const std::scoped_lock lock(writing_);
  is_owner_ = false;
  MUSTER_TRY(Conclude(pool_.Write([&](Database& db) {
    if (pool_.has_arrears()) sql::Settle(db, partition_, TakeArrears(db, /*is_fenced=*/false));
    return take_over(db);
  })));
  const std::scoped_lock keys_lock(keys_mutex_);
  highest_.clear();
  is_owner_ = true;
  return {};
}

Scribe::Plan Scribe::PlanFor(const stored::Edits& commit) {
  const std::optional<int> patience = pool_.commits_before_arrears();
  if (!is_owner_ || !patience) return Plan::kSettleAll;
  if (CountNewJobs(commit) >= kNewJobsWorthARead) unread_commits_ = *patience;
  if (unread_commits_ < *patience) {
    ++unread_commits_;
    return Plan::kSettleAll;
  }
  const std::size_t bytes = commit.ByteSizeLong();
  // With little room left, reads must not need any.
  if (!HasSmallJobs(commit) || !pool_.CheckSpace()) return Plan::kSettleAll;
  return rows_ < kMostRows && bytes_ + bytes < kMostBytes ? Plan::kDefer : Plan::kSettleMost;
}

void Scribe::Defer(Database& db, const stored::Edits& commit) {
  AddToArrears(db, partition_, commit);
  ++rows_;
  bytes_ += commit.GetCachedSize();
  for (const JobEdit& job : commit.jobs()) {
    if (IsNew(job)) first_new_job_ = std::min(first_new_job_, job.id());
  }
}

// Its memory of them is good only behind the fence, and if nobody else has settled any.
Edits Scribe::TakeArrears(Database& db, bool is_fenced) {
  const bool remembers = is_owner_ && is_fenced;
  if (remembers && rows_ == 0) return {};
  if (!remembers || CountArrears(db, partition_) != rows_) edits_ = ReadArrears(db, partition_);
  ClearArrears(db, partition_);
  rows_ = 0;
  bytes_ = 0;
  first_new_job_ = kNoJob;
  return std::exchange(edits_, {});
}

// Others hear of a transaction only once it has ended.
Result<> Scribe::Conclude(Result<> written) {
  if (!written) {
    is_owner_ = false;  // It may have happened or not.
    return written;
  }
  has_arrears_ = rows_ > 0;
  const std::scoped_lock lock(keys_mutex_);
  keys_in_arrears_.ForgetUpTo(first_new_job_ - 1);
  return written;
}

// Before they are committed, when only the owner's core asks, which knows them anyway.
void Scribe::NoteKeys(const stored::Edits& commit) {
  const std::scoped_lock lock(keys_mutex_);
  for (const JobEdit& job : commit.jobs()) {
    if (job.repeat_key().empty()) continue;
    std::string& highest = highest_[job.user()].key;
    if (job.repeat_key() > highest) highest = job.repeat_key();
    keys_in_arrears_.Put({.text = job.repeat_key(), .user = job.user()}, JobId{job.id()}, job.id());
  }
}

Result<> Scribe::Commit(const Writes& writes, const std::function<void(Database&)>& write_rest) {
  Edits own;
  const stored::Edits& commit = own.Add(writes);
  const std::scoped_lock lock(writing_);
  NoteKeys(commit);
  const Plan plan = PlanFor(commit);
  return Conclude(pool_.WriteAndMark([&](Database& db) -> Result<> {
    write_rest(db);
    if (!pool_.has_arrears()) {
      own.Apply(db, partition_);
      return {};
    }
    if (plan != Plan::kDefer) edits_ = TakeArrears(db, /*is_fenced=*/true);
    edits_.Add(std::move(own));
    switch (plan) {
      case Plan::kDefer: Defer(db, commit); break;
      case Plan::kSettleMost: Defer(db, SettleAllButNewest(db, partition_, edits_)); break;
      case Plan::kSettleAll: sql::Settle(db, partition_, std::exchange(edits_, {})); break;
    }
    return {};
  }));
}

Result<> Scribe::Settle() {
  if (!pool_.has_arrears() || pool_.is_salvaging()) return {};
  unread_commits_ = 0;
  if (is_owner_ && !has_arrears_) return {};
  if (!is_owner_) {
    MUSTER_ASSIGN(const bool has_any,
                  pool_.Read([&](Database& db) { return CountArrears(db, partition_) > 0; }));
    if (!has_any) return {};
  }
  const std::scoped_lock lock(writing_);
  if (is_owner_ && !has_arrears_) return {};
  return Conclude(pool_.Write([&](Database& db) -> Result<> {
    sql::Settle(db, partition_, TakeArrears(db, /*is_fenced=*/false));
    return {};
  }));
}

Result<bool> Scribe::IsBeyondHighest(const std::string& user, const std::string& key) {
  std::unique_lock lock(keys_mutex_);
  if (const Highest& known = highest_[user]; known.is_read) return key > known.key;
  lock.unlock();
  MUSTER_ASSIGN(const std::string stored, pool_.Read([&](Database& db) {
    // Bundles first, since a job may leave one for a row meanwhile.
    const std::string bundled = pool_.has_arrears() ? HighestBundledKey(db, partition_) : "";
    Rows rows = db.Query(
        "SELECT repeat_key FROM jobs INDEXED BY jobs_by_key WHERE partition = ?1 AND \"user\" = ?2 "
        "AND repeat_key != '' ORDER BY repeat_key DESC LIMIT 1",
        partition_, user);
    return std::max(bundled, std::string(rows.Next() ? rows.Bytes(0) : ""));
  }));
  lock.lock();
  Highest& known = highest_[user];
  known = {.key = std::max(known.key, stored), .is_read = true};
  return key > known.key;
}

Result<Scribe::KeyNews> Scribe::Recall(const std::string& user, const std::string& key) {
  if (!is_owner_) {
    MUSTER_TRY(Settle());
    return KeyNews();
  }
  MUSTER_ASSIGN(const bool is_new, IsBeyondHighest(user, key));
  if (is_new) return KeyNews{.may_be_settled = false};
  const std::scoped_lock lock(keys_mutex_);
  const std::optional<JobId> job = keys_in_arrears_.Find({.text = key, .user = user});
  return KeyNews{.may_be_settled = !job, .job = job};
}

}  // namespace muster::store::sql
