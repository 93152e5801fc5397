#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "blobs/shared/policy.h"
#include "blobs/shared/tables.h"
#include "store/sql/pool.h"

namespace muster::blobs::shared {

// What the cache holds, in the store. Any thread may call anything. So that the scheduler is not
// kept waiting, it reads on a few connections and writes on one, in short transactions.
class Index {
 public:
  Index(store::sql::Pool& pool, Policy policy) : pool_(pool), policy_(std::move(policy)) {}

  // The sum of its items' charges, when this server last wrote or measured.
  [[nodiscard]] std::int64_t size() const { return size_; }
  Result<> Measure();
  // What was last used before this may be evicted.
  WallTime EndOfGrace() { return Stamp() - policy_.grace; }

  // It is no use of them.
  Result<RowsByKey> Lookup(std::span<const Item> items);
  // Whether each is there with that size. It is a use of those that are.
  Result<std::vector<bool>> Contains(std::span<const Item> items);
  Result<std::optional<Found>> Find(const std::string& key, Look look);
  // The next few in order of use, or of key. None at the end.
  Result<std::vector<Row>> UsedBetween(WallTime after, WallTime before);
  Result<std::vector<Row>> After(const std::string& key);

  // Durably, and sets their outcomes. Calls that overlap share a commit. After a failure, any of
  // them may have been made.
  Result<> Apply(std::span<Change> changes);

 private:
  static constexpr int kMostReaders = 4;

  struct Request {
    std::span<Change> changes;
    std::optional<Result<>> result;
  };

  // The time, and later than the last, so that it puts uses in order.
  WallTime Stamp();
  [[nodiscard]] bool IsStale(const Row& row) const;
  template <typename Body>
  auto Read(Body body);
  Result<> Join(std::span<Change> changes);
  // The caller holds `queue_mutex_`.
  std::vector<Request*> TakeGroup();
  Result<> Commit(const std::vector<Request*>& group);

  store::sql::Pool& pool_;
  const Policy policy_;
  std::atomic<std::int64_t> size_ = 0;

  std::mutex readers_mutex_;
  std::condition_variable reader_left_;
  int readers_ = 0;

  std::mutex stamp_mutex_;
  WallTime last_stamp_;

  std::mutex queue_mutex_;
  std::condition_variable committed_;
  std::deque<Request*> queue_;
  bool is_committing_ = false;
  MonoTime committed_at_;
};

}  // namespace muster::blobs::shared
