#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "blobs/item.h"
#include "store/sql/database.h"

// The statements on the store's tables `cache_*`.
namespace muster::blobs::shared {

struct Row {
  Item item;
  WallTime used_at;
};
using RowsByKey = absl::flat_hash_map<std::string, Row>;

struct Change {
  enum class Kind : std::uint8_t {
    kAdd,  // If the blob is already there, that is a use of it.
    kReplace,
    kUse,
    kRemove,  // Only if its key still names the same file, and was last used before `unless_used`.
  };
  Kind kind = Kind::kAdd;
  Item item;
  std::string_view bytes;  // For the row, if the item has no file.
  WallTime unless_used = WallTime::max();

  // The outcome.
  bool was_made = false;
  Item displaced;  // If it has a file, nothing names that any more.
};

std::int64_t SelectSize(store::sql::Database& db);
RowsByKey SelectRows(store::sql::Database& db, std::span<const std::string_view> keys);
// The item's bytes come with its row.
std::optional<std::pair<Row, std::string>> SelectWhole(store::sql::Database& db,
                                                       const std::string& key);
std::vector<Row> SelectUsedBetween(store::sql::Database& db, WallTime after, WallTime before);
std::vector<Row> SelectAfter(store::sql::Database& db, const std::string& key);

// Within a transaction. Returns the size after them.
std::int64_t MakeChanges(store::sql::Database& db, std::span<Change* const> changes,
                         const std::function<WallTime()>& stamp);

}  // namespace muster::blobs::shared
