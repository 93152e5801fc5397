#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "base/time.h"

// What SQLite and PostgreSQL have in common, so that the store is written once. It throws, so that
// a transaction reads as a list of statements; a Pool turns what is thrown into a Result.
//
// Statements keep to the SQL that both take, with two of SQLite's own: ?1 for an argument, and
// INDEXED BY.
namespace muster::store::sql {

class Failure : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kOther,
    kFull,
    kDamagedPage,
    kDamagedRow,
    kMissingRow,
    kNullRefused,  // No argument can be NULL, so this is a statement's way to stop its transaction.
  };
  Failure(Kind kind, const std::string& message) : runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

struct Blob {
  std::string_view bytes;
};

// std::monostate is NULL, which only a copy of a row has.
using Value = std::variant<std::int64_t, double, std::string_view, Blob, std::monostate>;

// One execution of a statement. A NULL reads as 0, or as no bytes.
class Rows {
 public:
  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual bool Next() = 0;
    [[nodiscard]] virtual bool IsNull(int column) const = 0;
    [[nodiscard]] virtual std::int64_t Integer(int column) const = 0;
    [[nodiscard]] virtual double Real(int column) const = 0;
    [[nodiscard]] virtual std::string_view Bytes(int column) const = 0;
  };
  explicit Rows(std::unique_ptr<Cursor> cursor) : cursor_(std::move(cursor)) {}

  bool Next() { return cursor_->Next(); }
  [[nodiscard]] bool IsNull(int column) const { return cursor_->IsNull(column); }
  [[nodiscard]] std::int64_t Integer(int column) const { return cursor_->Integer(column); }
  [[nodiscard]] double Real(int column) const { return cursor_->Real(column); }
  template <typename Id>
  [[nodiscard]] Id As(int column) const {
    return static_cast<Id>(Integer(column));
  }
  // Valid until the next row.
  [[nodiscard]] std::string_view Bytes(int column) const { return cursor_->Bytes(column); }

 private:
  std::unique_ptr<Cursor> cursor_;
};

// One connection, for one thread at a time.
//
// `sql` must never change or be freed: its address keys the prepared statement. The arguments are
// not copied, so they must outlive the rows.
class Database {
 public:
  virtual ~Database() = default;

  // PostgreSQL sends every row at once, so a query that could find many needs a LIMIT.
  template <typename... Args>
  Rows Query(const char* sql, const Args&... args) {
    return QueryWith(sql, std::array<Value, sizeof...(Args)>{ValueOf(args)...});
  }
  // It need not wait for the database, so its failure may be thrown by a later call.
  template <typename... Args>
  void Run(const char* sql, const Args&... args) {
    RunWith(sql, std::array<Value, sizeof...(Args)>{ValueOf(args)...});
  }
  // Returns how many rows changed.
  template <typename... Args>
  std::int64_t Change(const char* sql, const Args&... args) {
    Run(sql, args...);
    return Changed();
  }
  std::int64_t QueryInteger(const char* sql) {
    Rows rows = Query(sql);
    return rows.Next() ? rows.Integer(0) : 0;
  }

  virtual Rows QueryWith(const char* sql, std::span<const Value> arguments) = 0;
  virtual void RunWith(const char* sql, std::span<const Value> arguments) = 0;
  // Gives the disk back what has been deleted, unless the database does that by itself.
  virtual void Reclaim() = 0;

 private:
  virtual std::int64_t Changed() = 0;

  template <typename T>
  static Value ValueOf(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return static_cast<std::int64_t>(value);
    } else if constexpr (std::is_same_v<T, WallTime>) {
      return value.time_since_epoch().count();
    } else {
      return value;
    }
  }
};

}  // namespace muster::store::sql
