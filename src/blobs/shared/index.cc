#include "blobs/shared/index.h"

#include <algorithm>
#include <thread>

#include "base/limits.h"

namespace muster::blobs::shared {
namespace {

using store::sql::Database;

// These bound how long one call, or one commit, keeps a connection.
constexpr std::size_t kKeysInRead = 1024;
constexpr std::size_t kWeightOfCommit = kMiB;
// SQLite's one writer is behind a mutex, which is not fair.
constexpr Duration kTurnOfOthers = std::chrono::microseconds(200);

// About what it makes the database write.
std::size_t WeightOf(const Change& change) {
  return (2 * kKiB) + (change.item.file == 0 ? change.bytes.size() : 0);
}

}  // namespace

template <typename Body>
auto Index::Read(Body body) {
  std::unique_lock lock(readers_mutex_);
  reader_left_.wait(lock, [&] { return readers_ < kMostReaders; });
  ++readers_;
  lock.unlock();
  auto result = pool_.Read(body);
  lock.lock();
  --readers_;
  reader_left_.notify_one();
  return result;
}

WallTime Index::Stamp() {
  const std::scoped_lock lock(stamp_mutex_);
  const WallTime now = policy_.now();
  // A clock that was set back is believed.
  const bool is_behind = now <= last_stamp_ && last_stamp_ - now < std::chrono::seconds(1);
  last_stamp_ = is_behind ? last_stamp_ + Duration(1) : now;
  return last_stamp_;
}

bool Index::IsStale(const Row& row) const {
  return policy_.grace == Duration(0) || row.used_at + (policy_.grace / 2) <= policy_.now();
}

Result<> Index::Measure() {
  MUSTER_ASSIGN(size_, Read(SelectSize));
  return {};
}

Result<RowsByKey> Index::Lookup(std::span<const Item> items) {
  RowsByKey all;
  for (std::size_t done = 0; done < items.size(); done += kKeysInRead) {
    std::vector<std::string_view> keys;
    for (const Item& item : items.subspan(done, std::min(kKeysInRead, items.size() - done)))
      keys.push_back(item.key);
    MUSTER_ASSIGN(RowsByKey some, Read([&](Database& db) { return SelectRows(db, keys); }));
    all.merge(some);
  }
  return all;
}

Result<std::vector<bool>> Index::Contains(std::span<const Item> items) {
  MUSTER_ASSIGN(RowsByKey rows, Lookup(items));
  std::vector<Change> uses;
  for (const Item& item : items) {
    const auto row = rows.find(item.key);
    if (row != rows.end() && row->second.item.size == item.size && IsStale(row->second))
      uses.push_back({.kind = Change::Kind::kUse, .item = item});
  }
  // A store that cannot be written, as on a full disk, still answers.
  if (Apply(uses)) {
    for (const Change& use : uses) {
      if (!use.was_made) rows.erase(use.item.key);
    }
  }
  std::vector<bool> found;
  for (const Item& item : items) {
    const auto row = rows.find(item.key);
    found.push_back(row != rows.end() && row->second.item.size == item.size);
  }
  return found;
}

Result<std::optional<Found>> Index::Find(const std::string& key, Look look) {
  MUSTER_ASSIGN(auto whole, Read([&](Database& db) { return SelectWhole(db, key); }));
  if (!whole) return std::nullopt;
  auto& [row, bytes] = *whole;
  if (look == Look::kUse && IsStale(row)) {
    Change use{.kind = Change::Kind::kUse, .item = row.item};
    if (Apply({&use, 1}) && !use.was_made) return std::nullopt;
  }
  return Found{.item = std::move(row.item), .bytes = std::move(bytes)};
}

Result<std::vector<Row>> Index::UsedBetween(WallTime after, WallTime before) {
  return Read([&](Database& db) { return SelectUsedBetween(db, after, before); });
}

Result<std::vector<Row>> Index::After(const std::string& key) {
  return Read([&](Database& db) { return SelectAfter(db, key); });
}

Result<> Index::Apply(std::span<Change> changes) {
  while (!changes.empty()) {
    std::size_t count = 0;
    for (std::size_t weight = 0; count < changes.size() && weight < kWeightOfCommit; ++count)
      weight += WeightOf(changes[count]);
    MUSTER_TRY(Join(changes.first(count)));
    changes = changes.subspan(count);
  }
  return {};
}

Result<> Index::Join(std::span<Change> changes) {
  Request mine{.changes = changes};
  std::unique_lock lock(queue_mutex_);
  queue_.push_back(&mine);
  while (true) {
    committed_.wait(lock, [&] { return mine.result || !is_committing_; });
    if (mine.result) return *mine.result;

    // This thread commits for those who came while the last commit was under way.
    is_committing_ = true;
    const std::vector<Request*> group = TakeGroup();
    lock.unlock();
    const Result<> result = Commit(group);
    lock.lock();
    for (Request* request : group) request->result = result;
    is_committing_ = false;
    committed_.notify_all();
  }
}

std::vector<Index::Request*> Index::TakeGroup() {
  std::vector<Request*> group;
  for (std::size_t weight = 0; !queue_.empty() && weight < kWeightOfCommit; queue_.pop_front()) {
    group.push_back(queue_.front());
    for (const Change& change : group.back()->changes) weight += WeightOf(change);
  }
  return group;
}

Result<> Index::Commit(const std::vector<Request*>& group) {
  std::vector<Change*> changes;
  for (const Request* request : group) {
    for (Change& change : request->changes) changes.push_back(&change);
  }
  if (!pool_.is_shared()) std::this_thread::sleep_until(committed_at_ + kTurnOfOthers);
  const Result<std::int64_t> size = pool_.Write([&](Database& db) -> Result<std::int64_t> {
    return MakeChanges(db, changes, [this] { return Stamp(); });
  });
  committed_at_ = MonoNow();
  MUSTER_ASSIGN(size_, size);
  return {};
}

}  // namespace muster::blobs::shared
