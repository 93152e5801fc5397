#include "blobs/shared/tables.h"

#include <algorithm>
#include <array>

namespace muster::blobs::shared {
namespace {

using store::sql::Blob;
using store::sql::Database;
using store::sql::Rows;

constexpr std::int64_t kRowsInPage = 500;

// A statement has a fixed number of arguments, so there are a few, and the last key is repeated.
struct KeysQuery {
  explicit KeysQuery(std::size_t count) : keys(count) {
    for (std::size_t i = 2; i <= keys; ++i) sql += fmt::format(", ?{}", i);
    sql += ")";
  }
  std::size_t keys;
  std::string sql = "SELECT key, size, file, used_at FROM cache_items WHERE key IN (?1";
};

const KeysQuery& QueryFor(std::size_t keys) {
  static const std::array queries = {KeysQuery(1), KeysQuery(16), KeysQuery(256)};
  return *std::find_if(queries.begin(), queries.end() - 1,
                       [&](const KeysQuery& query) { return query.keys >= keys; });
}

Row RowAt(const Rows& rows) {
  return {
      .item = {.key = std::string(rows.Bytes(0)), .size = rows.Integer(1), .file = rows.Integer(2)},
      .used_at = WallTime(Duration(rows.Integer(3)))};
}

std::vector<Row> AllOf(Rows rows) {
  std::vector<Row> all;
  while (rows.Next()) all.push_back(RowAt(rows));
  return all;
}

// It knows the rows that it will change, so no statement waits for the answer to another.
class Editor {
 public:
  Editor(Database& db, RowsByKey rows) : db_(db), rows_(std::move(rows)) {}

  [[nodiscard]] std::int64_t growth() const { return growth_; }

  void Make(Change& change, WallTime now) {
    using enum Change::Kind;
    const auto found = rows_.find(change.item.key);
    Row* const held = found == rows_.end() ? nullptr : &found->second;
    // Only damage gives a blob another size than its hash implies.
    const bool is_held = held != nullptr && held->item.size == change.item.size;
    if (change.kind == kRemove) {
      change.was_made = held != nullptr && held->item.file == change.item.file &&
                        held->used_at < change.unless_used;
      if (change.was_made) change.displaced = Delete(held->item);
    } else if (change.kind == kUse) {
      change.was_made = is_held;
      if (is_held) Use(*held, now);
    } else if (change.kind == kAdd && is_held) {
      Use(*held, now);
      change.displaced = change.item;
    } else {
      if (held != nullptr) change.displaced = Delete(held->item);
      Insert(change, now);
      change.was_made = true;
    }
  }

 private:
  // Another server's clock may be ahead.
  void Use(Row& row, WallTime now) {
    row.used_at = std::max(row.used_at, now);
    db_.Run("UPDATE cache_items SET used_at = ?2 WHERE key = ?1", Blob{row.item.key}, row.used_at);
  }

  Item Delete(Item item) {
    if (item.file == 0) db_.Run("DELETE FROM cache_bytes WHERE key = ?1", Blob{item.key});
    db_.Run("DELETE FROM cache_items WHERE key = ?1", Blob{item.key});
    growth_ -= item.Charge();
    rows_.erase(item.key);
    return item;
  }

  void Insert(const Change& change, WallTime now) {
    const Item& item = change.item;
    if (item.file == 0)
      db_.Run("INSERT INTO cache_bytes VALUES (?1, ?2)", Blob{item.key}, Blob{change.bytes});
    db_.Run("INSERT INTO cache_items VALUES (?1, ?2, ?3, ?4)", Blob{item.key}, item.size, item.file,
            now);
    growth_ += item.Charge();
    rows_[item.key] = {.item = item, .used_at = now};
  }

  Database& db_;
  RowsByKey rows_;
  std::int64_t growth_ = 0;
};

}  // namespace

std::int64_t SelectSize(Database& db) { return db.QueryInteger("SELECT bytes FROM cache_size"); }

RowsByKey SelectRows(Database& db, std::span<const std::string_view> keys) {
  RowsByKey found;
  while (!keys.empty()) {
    const KeysQuery& query = QueryFor(keys.size());
    const std::size_t taken = std::min(query.keys, keys.size());
    std::vector<store::sql::Value> arguments;
    arguments.reserve(query.keys);
    for (std::size_t i = 0; i < query.keys; ++i)
      arguments.emplace_back(Blob{keys[std::min(i, taken - 1)]});
    for (Rows rows = db.QueryWith(query.sql.c_str(), arguments); rows.Next();)
      found.emplace(rows.Bytes(0), RowAt(rows));
    keys = keys.subspan(taken);
  }
  return found;
}

std::optional<std::pair<Row, std::string>> SelectWhole(Database& db, const std::string& key) {
  Rows rows = db.Query(
      "SELECT key, size, file, used_at, (SELECT body FROM cache_bytes WHERE key = ?1) "
      "FROM cache_items WHERE key = ?1",
      Blob{key});
  if (!rows.Next()) return std::nullopt;
  return std::pair(RowAt(rows), std::string(rows.Bytes(4)));
}

std::vector<Row> SelectUsedBetween(Database& db, WallTime after, WallTime before) {
  return AllOf(
      db.Query("SELECT key, size, file, used_at FROM cache_items "
               "WHERE used_at > ?1 AND used_at < ?2 ORDER BY used_at LIMIT ?3",
               after, before, kRowsInPage));
}

std::vector<Row> SelectAfter(Database& db, const std::string& key) {
  return AllOf(db.Query(
      "SELECT key, size, file, used_at FROM cache_items WHERE key > ?1 ORDER BY key LIMIT ?2",
      Blob{key}, kRowsInPage));
}

std::int64_t MakeChanges(Database& db, std::span<Change* const> changes,
                         const std::function<WallTime()>& stamp) {
  // Its lock puts the servers in order, so what is read next stays true.
  db.Run("UPDATE cache_size SET bytes = bytes");
  std::vector<std::string_view> keys;
  for (const Change* change : changes) keys.push_back(change->item.key);
  Editor editor(db, SelectRows(db, keys));
  for (Change* change : changes) editor.Make(*change, stamp());
  if (editor.growth() != 0) db.Run("UPDATE cache_size SET bytes = bytes + ?1", editor.growth());
  return SelectSize(db);
}

}  // namespace muster::blobs::shared
