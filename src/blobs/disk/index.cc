#include "blobs/disk/index.h"

#include <fcntl.h>

#include <algorithm>

#include "base/disk_space.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"

namespace muster::blobs::disk {
namespace {

using store::sqlite::Blob;
using store::sqlite::Database;
using store::sqlite::Failure;
using store::sqlite::Rows;

constexpr std::int64_t kFormat = 1;
// Bytes have their own table, so that a use does not rewrite them.
constexpr std::string_view kSchema = R"(
  CREATE TABLE items(key BLOB PRIMARY KEY, size INTEGER NOT NULL, file INTEGER NOT NULL,
                     content INTEGER NOT NULL, used INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX items_by_use ON items(used);
  CREATE TABLE contents(id INTEGER PRIMARY KEY, bytes BLOB);
  CREATE TABLE totals(size INTEGER NOT NULL);
  INSERT INTO totals VALUES(0);)";

// These two bound how long one call keeps the others from a connection.
constexpr std::size_t kRowsInStep = 1000;
constexpr std::int64_t kInlineBytesInStep = 4 * kMiB;
// A crash forgets the uses of this long, which only makes their blobs look older.
constexpr auto kSaveUsesEvery = std::chrono::seconds(10);
constexpr std::size_t kManyUses = 100'000;

// A mutex is not fair, so work that comes in steps would otherwise keep it to the end.
void LetOthersIn() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

std::optional<Item> Lookup(Database& database, const std::string& key) {
  Rows rows = database.Query("SELECT size, file FROM items WHERE key = ?1", Blob{key});
  if (!rows.Next()) return std::nullopt;
  return Item{.key = key, .size = rows.Integer(0), .file = rows.Integer(1)};
}

// The next that the sweep comes to.
std::vector<std::pair<Item, Index::Tick>> Oldest(Database& database, const Index::Sweep& sweep) {
  const auto limit = static_cast<std::int64_t>(kRowsInStep);
  Rows rows = database.Query(
      "SELECT key, size, file, used FROM items WHERE used > ?1 AND used < ?2 ORDER BY used LIMIT "
      "?3",
      sweep.after, sweep.before, limit);
  std::vector<std::pair<Item, Index::Tick>> oldest;
  while (rows.Next()) {
    oldest.emplace_back(
        Item{.key = std::string(rows.Bytes(0)), .size = rows.Integer(1), .file = rows.Integer(2)},
        rows.Integer(3));
  }
  return oldest;
}

}  // namespace

Error Explain(const Failure& failure, const std::filesystem::path& directory) {
  if (failure.kind() == Failure::Kind::kFull) return DiskFull(directory);
  if (failure.kind() == Failure::Kind::kOther) {
    return {.code = Code::kUnavailable,
            .message = fmt::format("cannot use the index of the blob store in {}: {}",
                                   directory.string(), failure.what())};
  }
  return {.code = Code::kDamaged,
          .message = fmt::format("the index of the blob store is damaged ({}); stop the server and "
                                 "delete {}. Jobs and logs are kept apart, and builds upload again",
                                 failure.what(), directory.string())};
}

std::optional<Found> FindIn(Database& database, const std::string& key) {
  Rows rows = database.Query(
      "SELECT size, file, bytes FROM items LEFT JOIN contents ON id = content WHERE key = ?1",
      Blob{key});
  if (!rows.Next()) return std::nullopt;
  return Found{.item = {.key = key, .size = rows.Integer(0), .file = rows.Integer(1)},
               .bytes = std::string(rows.Bytes(2))};
}

Result<std::unique_ptr<Index>> Index::Open(const std::filesystem::path& file) {
  MUSTER_TRY(OpenFile(file, O_RDWR | O_CREAT));
  try {
    std::unique_ptr<Index> index(new Index(file));
    index->Prepare();
    index->saver_ = std::jthread(std::bind_front(&Index::SaveUsesUntil, index.get()));
    return index;
  } catch (const Failure& failure) {
    return std::unexpected(Explain(failure, file.parent_path()));
  }
}

Index::Index(const std::filesystem::path& file)
    : directory_(file.parent_path()), writer_(file), reader_(file) {}

Index::~Index() {
  saver_ = {};
  std::ignore = SaveUses();
}

void Index::Prepare() {
  const std::int64_t format = writer_.QueryInteger("PRAGMA user_version");
  if (format != 0 && format != kFormat) {
    throw Failure(Failure::Kind::kOther,
                  "another version of Muster wrote it; run that one, or delete the directory");
  }
  // Without it, pages that small blobs once had could never go to the files of large ones.
  if (format == 0) writer_.RunScript("PRAGMA auto_vacuum = INCREMENTAL");
  writer_.RunScript(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
      "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -8192");
  if (format == 0) {
    writer_.RunScript(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT", kSchema, kFormat));
  }
  size_ = writer_.QueryInteger("SELECT size FROM totals");
  clock_ = writer_.QueryInteger("SELECT max(used) FROM items");
  writer_.FoldLogOnClose(true);
}

Result<> Index::Guarded(Database& database, const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Failure& failure) {
    database.RollBack();
    const Error error = Explain(failure, directory_);
    if (error.code == Code::kDamaged && !has_told_of_damage_.test_and_set())
      LogLine(Level::kWarning, error.message);
    return std::unexpected(error);
  }
}

Result<> Index::Commit(const std::function<std::int64_t()>& change) {
  return Guarded(writer_, [&] {
    writer_.Run("BEGIN IMMEDIATE");
    const std::int64_t growth = change();
    if (growth != 0) writer_.Run("UPDATE totals SET size = size + ?1", growth);
    writer_.Run("COMMIT");
    size_ += growth;
  });
}

void Index::NoteUse(const Item& item) {
  uses_[item.key] = {.at = NextTick(), .size = item.size};
  if (uses_.size() == kManyUses) many_uses_.notify_one();
}

bool Index::Holds(const Item& item) {
  if (const auto use = uses_.find(item.key); use != uses_.end() && use->second.size == item.size) {
    use->second.at = NextTick();
    return true;
  }
  const std::optional<Item> held = Lookup(reader_, item.key);
  if (!held || held->size != item.size) return false;
  NoteUse(item);
  return true;
}

Result<std::vector<bool>> Index::Contains(std::span<const Item> items) {
  std::vector<bool> found;
  while (found.size() < items.size()) {
    const auto step =
        items.subspan(found.size(), std::min(kRowsInStep, items.size() - found.size()));
    if (!found.empty()) LetOthersIn();
    const std::scoped_lock lock(read_mutex_);
    MUSTER_TRY(Guarded(reader_, [&] {
      reader_.Run("BEGIN");
      for (const Item& item : step) found.push_back(Holds(item));
      reader_.Run("COMMIT");
    }));
  }
  return found;
}

Result<std::optional<Found>> Index::Find(const std::string& key, Look look) {
  std::optional<Found> found;
  const std::scoped_lock lock(read_mutex_);
  MUSTER_TRY(Guarded(reader_, [&] { found = FindIn(reader_, key); }));
  if (found && look == Look::kUse) NoteUse(found->item);
  return found;
}

std::int64_t Index::Delete(const Item& item) {
  writer_.Run("DELETE FROM contents WHERE id = (SELECT content FROM items WHERE key = ?1)",
              Blob{item.key});
  writer_.Run("DELETE FROM items WHERE key = ?1", Blob{item.key});
  return -item.Charge();
}

std::int64_t Index::Insert(const Addition& addition) {
  const Item& item = addition.item;
  std::int64_t growth = item.Charge();
  if (const std::optional<Item> held = Lookup(writer_, item.key)) {
    // Only damage gives a blob another size than its hash implies.
    if (!addition.replaces && held->size == item.size) {
      writer_.Run("UPDATE items SET used = ?2 WHERE key = ?1", Blob{item.key}, NextTick());
      return 0;
    }
    growth += Delete(*held);
  }
  if (item.file == 0) writer_.Run("INSERT INTO contents(bytes) VALUES(?1)", Blob{addition.bytes});
  writer_.Run("INSERT INTO items VALUES(?1, ?2, ?3, iif(?3 = 0, last_insert_rowid(), 0), ?4)",
              Blob{item.key}, item.size, item.file, NextTick());
  return growth;
}

Result<> Index::Add(std::span<const Addition> additions) {
  Request mine{.additions = additions};
  std::unique_lock lock(queue_mutex_);
  queue_.push_back(&mine);
  committed_.wait(lock, [&] { return mine.result || !is_committing_; });
  if (mine.result) return *mine.result;

  // This thread commits for all who came while the last commit was under way.
  is_committing_ = true;
  const std::vector<Request*> group = std::exchange(queue_, {});
  lock.unlock();
  std::unique_lock writing(write_mutex_);
  Result<> result = Commit([&] {
    std::int64_t growth = 0;
    for (const Request* request : group) {
      for (const Addition& addition : request->additions) growth += Insert(addition);
    }
    return growth;
  });
  writing.unlock();
  lock.lock();
  for (Request* request : group) request->result = result;
  is_committing_ = false;
  committed_.notify_all();
  return result;
}

Result<bool> Index::Remove(const Item& item) {
  bool is_held = false;
  const std::scoped_lock lock(write_mutex_);
  MUSTER_TRY(Commit([&] {
    const std::optional<Item> held = Lookup(writer_, item.key);
    is_held = held && held->file == item.file;
    return held && is_held ? Delete(*held) : 0;
  }));
  const std::scoped_lock reading(read_mutex_);
  if (is_held) uses_.erase(item.key);
  return is_held;
}

Result<> Index::Advance(Sweep& sweep) {
  LetOthersIn();
  // Lookups wait, or one could promise a blob that this step is about to forget.
  const std::scoped_lock lock(write_mutex_, read_mutex_);
  return Commit([&] {
    const auto oldest = Oldest(writer_, sweep);
    if (oldest.empty()) sweep.after = sweep.before;
    std::int64_t freed = 0;
    std::int64_t freed_inline = 0;
    for (const auto& [item, used] : oldest) {
      if (freed >= sweep.wanted || freed_inline >= kInlineBytesInStep) break;
      sweep.after = used;
      if (sweep.spares(item) || uses_.contains(item.key)) continue;
      if (item.file == 0) {
        freed_inline += item.size;
      } else {
        sweep.condemn(item);
      }
      freed -= Delete(item);
    }
    if (freed > 0) writer_.RunScript("PRAGMA incremental_vacuum");
    sweep.wanted -= freed;
    return -freed;
  });
}

Result<> Index::SaveSomeUses() {
  const std::scoped_lock writing(write_mutex_);
  std::unique_lock reading(read_mutex_);
  const std::vector<std::pair<std::string, Use>> some(
      uses_.begin(),
      std::next(uses_.begin(), std::min<std::ptrdiff_t>(std::ssize(uses_), kRowsInStep)));
  reading.unlock();
  MUSTER_TRY(Commit([&] {
    for (const auto& [key, use] : some) {
      writer_.Run("UPDATE items SET used = ?2 WHERE key = ?1 AND used < ?2", Blob{key}, use.at);
    }
    return 0;
  }));
  // Only now, so that a sweep sees each use in one place or the other.
  reading.lock();
  for (const auto& [key, use] : some) {
    if (uses_.at(key).at == use.at) uses_.erase(key);
  }
  return {};
}

Result<> Index::SaveUses() {
  std::unique_lock lock(read_mutex_);
  const std::size_t count = uses_.size();
  lock.unlock();
  for (std::size_t saved = 0; saved < count; saved += kRowsInStep) {
    LetOthersIn();
    MUSTER_TRY(SaveSomeUses());
  }
  return {};
}

void Index::SaveUsesUntil(const std::stop_token& stop) {
  for (bool is_sound = true;; is_sound = SaveUses().has_value()) {
    std::unique_lock lock(read_mutex_);
    many_uses_.wait_for(lock, stop, kSaveUsesEvery,
                        [&] { return is_sound && uses_.size() >= kManyUses; });
    if (stop.stop_requested()) return;
  }
}

Result<> Index::Shrink() {
  const std::scoped_lock lock(write_mutex_, read_mutex_);
  return Guarded(writer_, [&] { writer_.RunScript("PRAGMA wal_checkpoint(TRUNCATE)"); });
}

}  // namespace muster::blobs::disk
