#include "store/sqlite/database.h"

#include <sqlite3.h>

#include <cerrno>

namespace muster::store::sqlite {
namespace {

constexpr int kBusyTimeoutMillis = 5000;

void Check(sqlite3* handle, int code) {
  if (code == SQLITE_OK) return;
  Failure::Kind kind = Failure::Kind::kOther;
  if (code == SQLITE_FULL || (code == SQLITE_IOERR && sqlite3_system_errno(handle) == ENOSPC)) {
    kind = Failure::Kind::kFull;
  } else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    kind = Failure::Kind::kDamagedPage;
  } else if (code == SQLITE_CONSTRAINT &&
             sqlite3_extended_errcode(handle) == SQLITE_CONSTRAINT_NOTNULL) {
    kind = Failure::Kind::kNullRefused;
  }
  throw Failure(kind, sqlite3_errmsg(handle));
}

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, Start(text), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, Start(blob.bytes), blob.bytes.size(),
                               SQLITE_STATIC);
  }
  int operator()(std::monostate /*null*/) const { return sqlite3_bind_null(statement, index); }

  // A null pointer would bind NULL.
  static const char* Start(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }
};

class Stepper final : public Rows::Cursor {
 public:
  explicit Stepper(sqlite3_stmt* statement) : statement_(statement) {}
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper() override { sqlite3_reset(statement_); }

  bool Next() override {
    const int code = sqlite3_step(statement_);
    if (code != SQLITE_ROW && code != SQLITE_DONE) Check(sqlite3_db_handle(statement_), code);
    return code == SQLITE_ROW;
  }
  [[nodiscard]] bool IsNull(int column) const override {
    return sqlite3_column_type(statement_, column) == SQLITE_NULL;
  }
  [[nodiscard]] std::int64_t Integer(int column) const override {
    return sqlite3_column_int64(statement_, column);
  }
  [[nodiscard]] double Real(int column) const override {
    return sqlite3_column_double(statement_, column);
  }
  [[nodiscard]] std::string_view Bytes(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

}  // namespace

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(const std::filesystem::path& path) {
  // Or else each of its allocations would take a lock.
  [[maybe_unused]] static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* handle = nullptr;
  const int code =
      sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  Check(handle, code);
  sqlite3_busy_timeout(handle, kBusyTimeoutMillis);
  FoldLogOnClose(false);
}

void Database::FoldLogOnClose(bool fold) {
  sqlite3_db_config(handle_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, fold ? 0 : 1, nullptr);
}

void Database::RunScript(const std::string& sql) {
  Check(handle_.get(), sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

Rows Database::QueryWith(const char* sql, std::span<const sql::Value> arguments) {
  return Rows(std::make_unique<Stepper>(Prepare(sql, arguments)));
}

void Database::RunWith(const char* sql, std::span<const sql::Value> arguments) {
  for (Stepper rows(Prepare(sql, arguments)); rows.Next();) {
  }
}

void Database::RollBack() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

sqlite3_stmt* Database::Prepare(const char* sql, std::span<const sql::Value> arguments) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    Check(handle_.get(), sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT,
                                            &prepared, nullptr));
    statement.reset(prepared);
  }
  for (int index = 0; const sql::Value& argument : arguments)
    Check(handle_.get(), std::visit(Binder{statement.get(), ++index}, argument));
  return statement.get();
}

std::int64_t Database::Changed() { return sqlite3_changes64(handle_.get()); }

}  // namespace muster::store::sqlite
