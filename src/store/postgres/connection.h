#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>

#include "store/postgres/library.h"
#include "store/sql/database.h"

namespace muster::store::postgres {

// A pipeline: statements are sent without waiting, until an answer is needed. So a commit takes one
// round trip, however many rows it has. After a Failure the connection is of no more use.
class Connection final : public sql::Database {
 public:
  struct Options {
    std::string url;
    std::string name;      // Its application_name.
    Duration patience{0};  // For a server that neither reads nor answers.
    const std::atomic<bool>* gives_up = nullptr;
  };
  Connection(const Library& pq, Options options);

  sql::Rows QueryWith(const char* sql, std::span<const sql::Value> arguments) override;
  void RunWith(const char* sql, std::span<const sql::Value> arguments) override;
  void Reclaim() override {}

  // Waits for all that has been sent.
  void Settle();
  // For one that is idle: whether the server has closed it, as at a restart.
  [[nodiscard]] bool IsClosed() const;

 private:
  using Answer = std::unique_ptr<PGresult, decltype(Library::PQclear)>;

  std::int64_t Changed() override;
  const std::string& Prepare(const char* sql, std::span<const sql::Value> arguments);
  // Returns the answer to the last statement.
  Answer Exchange();
  void AwaitAnswer();
  void Require(bool holds) const;

  const Library& pq_;
  const Options options_;
  std::unique_ptr<PGconn, decltype(Library::PQfinish)> handle_;
  std::unordered_map<const char*, std::string> prepared_;
  int unanswered_ = 0;
};

// From the SQL that sql/database.h describes.
std::string Translate(std::string sql);

}  // namespace muster::store::postgres
