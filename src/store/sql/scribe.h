#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "store/recent.h"
#include "store/rows.h"
#include "store/sql/edits.h"
#include "store/sql/pool.h"

namespace muster::store::sql {

// Decides which of a partition's commits go into arrears, and when those are settled. They pay only
// while nobody reads, so a read sends the next commits straight to the tables. Any thread may call
// anything.
class Scribe {
 public:
  Scribe(Pool& pool, const std::string& partition) : pool_(pool), partition_(partition) {}

  // One transaction, in which `take_over` finds no arrears. Only then can it trust its memory.
  Result<> Begin(const std::function<Result<>(Database&)>& take_over);
  // One transaction, which begins with `write_rest`.
  Result<> Commit(const Writes& writes, const std::function<void(Database&)>& write_rest);
  // Before a read of jobs, workers or usage.
  Result<> Settle();

  // Every submission asks this, so it settles nothing, and seldom reads.
  struct KeyNews {
    bool may_be_settled = true;  // Otherwise no table need be asked.
    std::optional<JobId> job;    // In arrears.
  };
  Result<KeyNews> Recall(const std::string& user, const std::string& key);

 private:
  enum class Plan : std::uint8_t { kSettleAll, kSettleMost, kDefer };
  struct Highest {
    std::string key;
    bool is_read = false;  // It covers those that were stored before Begin.
  };

  // These are called with `writing_` held.
  Plan PlanFor(const stored::Edits& commit);
  void Defer(Database& db, const stored::Edits& commit);
  Edits TakeArrears(Database& db, bool is_fenced);
  Result<> Conclude(Result<> written);

  void NoteKeys(const stored::Edits& commit);
  Result<bool> IsBeyondHighest(const std::string& user, const std::string& key);

  Pool& pool_;
  const std::string& partition_;

  std::atomic<bool> is_owner_ = false;
  std::atomic<bool> has_arrears_ = false;
  std::atomic<int> unread_commits_ = 0;

  std::mutex writing_;
  // What is in arrears, while it is the owner.
  Edits edits_;
  int rows_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t first_new_job_ = kNoJob;
  static constexpr std::uint64_t kNoJob = ~std::uint64_t{0};

  std::mutex keys_mutex_;
  Recent<JobId> keys_in_arrears_;  // Stamped with their jobs' ids.
  // Of each user's keys. Those that clients make up begin with the time, so most new ones pass it.
  std::map<std::string, Highest> highest_;
};

}  // namespace muster::store::sql
