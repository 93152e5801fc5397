#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "store/rows.h"
#include "store/sql/pool.h"

// A whole store, from one database to another of either kind.
namespace muster::store::sql {

struct Column {
  enum class Type : std::uint8_t { kInteger, kReal, kText, kBlob };
  std::string_view name;
  Type type = Type::kInteger;
};

struct Table {
  std::string_view name;
  std::size_t key_columns = 0;  // The first so many. With none, it is read in one piece.
  std::vector<Column> columns;
  std::int64_t page_rows = 1024;
};

// All but `arrears`, `bundles`, and those that index a cache, which belongs with its blobs.
const std::vector<Table>& Tables();

// What sets a copy apart from a source that may have gone on without it.
struct Leap {
  std::uint64_t skipped_jobs = 0;
  AttemptId next_attempt{1};  // At least.
};

// Whether a server has ever run on it.
Result<bool> HasBeenUsed(Pool& pool);
// Of one moment of `from`, and all or nothing. kAlreadyExists if `to` has been used. The copy has a
// higher epoch, and is tied to no place for blobs.
Result<> Copy(Pool& from, Pool& to, const Leap& leap);
// `visit` may use the pool.
Result<> VisitLogs(
    Pool& pool, const std::function<Result<>(const std::string& partition, const BlobUse&)>& visit);

}  // namespace muster::store::sql
