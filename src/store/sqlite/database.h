#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

// A thin cover over SQLite. It throws, so that a transaction reads as a list of statements; the
// store turns what is thrown into a Result.
namespace muster::store::sqlite {

class Failure : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { kOther, kFull, kDamagedPage, kDamagedRow, kMissingRow };
  Failure(Kind kind, const std::string& message) : runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

struct Blob {
  std::string_view bytes;
};

// One execution of a prepared statement.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}
  Rows(Rows&& other) noexcept;
  ~Rows();

  bool Next();
  [[nodiscard]] std::int64_t Integer(int column) const;
  [[nodiscard]] double Real(int column) const;
  template <typename Id>
  [[nodiscard]] Id As(int column) const {
    return static_cast<Id>(Integer(column));
  }
  // Valid until the next row.
  [[nodiscard]] std::string_view Bytes(int column) const;

  void Bind(int index, std::int64_t value);
  void Bind(int index, double value);
  void Bind(int index, std::string_view text);
  void Bind(int index, Blob blob);
  void Bind(int index, WallTime time) { Bind(index, time.time_since_epoch().count()); }
  template <typename Id>
    requires std::is_enum_v<Id>
  void Bind(int index, Id id) {
    Bind(index, static_cast<std::int64_t>(id));
  }

 private:
  sqlite3_stmt* statement_;
};

// One connection, for one thread at a time.
class Database {
 public:
  explicit Database(const std::filesystem::path& path);

  void RunScript(const std::string& sql);

  // `sql` must be a literal: its address keys the prepared statement. The arguments are ?1, ?2 and
  // so on, and are not copied, so they must outlive the rows.
  template <typename... Args>
  Rows Query(const char* sql, const Args&... args) {
    Rows rows(Prepare(sql));
    [[maybe_unused]] int index = 0;
    (rows.Bind(++index, args), ...);
    return rows;
  }

  // Returns how many rows changed.
  template <typename... Args>
  std::int64_t Run(const char* sql, const Args&... args) {
    for (Rows rows = Query(sql, args...); rows.Next();) {
    }
    return Changed();
  }

  std::int64_t QueryInteger(const char* sql);
  // SQLite rolls back by itself after some failures, so it is no error if nothing is open.
  void RollBack();
  // Closing normally folds the write-ahead log into the database and deletes it. That would
  // destroy the evidence of damage, so it is off until this is called.
  void FoldLogOnClose(bool fold);

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  sqlite3_stmt* Prepare(const char* sql);
  [[nodiscard]] std::int64_t Changed() const;

  std::unique_ptr<sqlite3, Close> handle_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace muster::store::sqlite
