#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "blobs/item.h"
#include "store/sqlite/database.h"

namespace muster::blobs::disk {

Error Explain(const store::sqlite::Failure& failure, const std::filesystem::path& directory);
std::optional<Found> FindIn(store::sqlite::Database& database, const std::string& key);

// What the cache holds, in order of use, and the bytes of what is small. Any thread may call
// anything. Lookups have their own connection, so they wait for no upload's sync.
class Index {
 public:
  // A count of uses, which goes on across restarts.
  using Tick = std::int64_t;
  struct Addition {
    Item item;
    std::string_view bytes;
    bool replaces = false;  // Otherwise what is already under its key stays.
  };
  // One pass from the least recently used, in steps.
  struct Sweep {
    Tick after = -1;
    Tick before = 0;
    std::int64_t wanted = 0;  // Bytes still to be freed.
    std::function<bool(const Item&)> spares;
    // Called for each item with a file, before the commit that forgets it.
    std::function<void(const Item&)> condemn;

    [[nodiscard]] bool IsOver() const { return wanted <= 0 || after >= before; }
  };

  static Result<std::unique_ptr<Index>> Open(const std::filesystem::path& file);
  ~Index();

  // The sum of its items' charges.
  [[nodiscard]] std::int64_t size() const { return size_; }
  Tick NextTick() { return ++clock_; }

  // Whether each is there with that size. It is a use of those that are.
  Result<std::vector<bool>> Contains(std::span<const Item> items);
  Result<std::optional<Found>> Find(const std::string& key, Look look);
  // Durably. Calls that overlap share a commit.
  Result<> Add(std::span<const Addition> additions);
  // Only if its key still names the same file. True if it did.
  Result<bool> Remove(const Item& item);
  Result<> Advance(Sweep& sweep);
  // Uses gather in memory until this, which also happens now and then by itself.
  Result<> SaveUses();
  // Gives the disk back what was freed, now and not at the next checkpoint.
  Result<> Shrink();

 private:
  struct Use {
    Tick at = 0;
    std::int64_t size = 0;
  };
  struct Request {
    std::span<const Addition> additions;
    std::optional<Result<>> result;
  };

  explicit Index(const std::filesystem::path& file);
  void Prepare();
  void SaveUsesUntil(const std::stop_token& stop);
  void NoteUse(const Item& item);
  bool Holds(const Item& item);
  Result<> SaveSomeUses();
  // These two return the change in size.
  std::int64_t Insert(const Addition& addition);
  std::int64_t Delete(const Item& item);
  // `change` returns the change in size. The caller holds `write_mutex_`.
  Result<> Commit(const std::function<std::int64_t()>& change);
  Result<> Guarded(store::sqlite::Database& database, const std::function<void()>& work);

  const std::filesystem::path directory_;
  std::atomic<std::int64_t> size_ = 0;
  std::atomic<Tick> clock_ = 0;
  std::atomic_flag has_told_of_damage_;

  std::mutex queue_mutex_;
  std::condition_variable committed_;
  std::vector<Request*> queue_;
  bool is_committing_ = false;

  std::mutex write_mutex_;  // Taken before `read_mutex_`.
  store::sqlite::Database writer_;

  std::mutex read_mutex_;
  store::sqlite::Database reader_;
  // No sweep takes these, so they also answer for the inputs that many actions share.
  absl::flat_hash_map<std::string, Use> uses_;
  std::condition_variable_any many_uses_;
  std::jthread saver_;
};

}  // namespace muster::blobs::disk
