#include "store/sqlite/database.h"

#include <sqlite3.h>

#include <cerrno>
#include <utility>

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
  }
  throw Failure(kind, sqlite3_errmsg(handle));
}

}  // namespace

Rows::Rows(Rows&& other) noexcept : statement_(std::exchange(other.statement_, nullptr)) {}

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::Next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) Check(sqlite3_db_handle(statement_), code);
  return code == SQLITE_ROW;
}

std::int64_t Rows::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Rows::Real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Rows::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Rows::Bind(int index, std::int64_t value) {
  Check(sqlite3_db_handle(statement_), sqlite3_bind_int64(statement_, index, value));
}

void Rows::Bind(int index, double value) {
  Check(sqlite3_db_handle(statement_), sqlite3_bind_double(statement_, index, value));
}

void Rows::Bind(int index, std::string_view text) {
  Check(
      sqlite3_db_handle(statement_),
      sqlite3_bind_text64(statement_, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

void Rows::Bind(int index, Blob blob) {
  Check(sqlite3_db_handle(statement_), sqlite3_bind_blob64(statement_, index, blob.bytes.data(),
                                                           blob.bytes.size(), SQLITE_STATIC));
}

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(const std::filesystem::path& path) {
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

std::int64_t Database::QueryInteger(const char* sql) {
  Rows rows = Query(sql);
  return rows.Next() ? rows.Integer(0) : 0;
}

void Database::RollBack() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

sqlite3_stmt* Database::Prepare(const char* sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    Check(handle_.get(), sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT,
                                            &prepared, nullptr));
    statement.reset(prepared);
  }
  return statement.get();
}

std::int64_t Database::Changed() const { return sqlite3_changes64(handle_.get()); }

}  // namespace muster::store::sqlite
