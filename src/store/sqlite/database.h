#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <unordered_map>

#include "store/sql/database.h"

struct sqlite3;
struct sqlite3_stmt;

namespace muster::store::sqlite {

using sql::Blob;
using sql::Failure;
using sql::Rows;

class Database final : public sql::Database {
 public:
  explicit Database(const std::filesystem::path& path);

  Rows QueryWith(const char* sql, std::span<const sql::Value> arguments) override;
  void RunWith(const char* sql, std::span<const sql::Value> arguments) override;
  void Reclaim() override { Run("PRAGMA incremental_vacuum"); }

  void RunScript(const std::string& sql);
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
  sqlite3_stmt* Prepare(const char* sql, std::span<const sql::Value> arguments);
  std::int64_t Changed() override;

  std::unique_ptr<sqlite3, Close> handle_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace muster::store::sqlite
