#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "store/membership.h"
#include "store/postgres/connection.h"
#include "store/postgres/postgres_store.h"
#include "store/sql/pool.h"

namespace muster::store::postgres {

// The name by which one server finds another's sessions.
std::string SessionNameOf(ServerId server);

// Connections are made as they are needed, and kept.
class Connections final : public sql::Pool {
 public:
  // `place` names the database in messages.
  Connections(const Library& pq, Options options, std::string place)
      : pq_(pq), options_(std::move(options)), place_(std::move(place)) {}

  // PostgreSQL does not tell. A commit fails once its disk is full.
  Result<> CheckSpace() override { return {}; }
  [[nodiscard]] AttemptId first_attempt() const override { return options_.first_attempt; }
  [[nodiscard]] bool is_shared() const override { return true; }
  bool Owns(sql::Database& db, const std::string& partition) override;

  [[nodiscard]] ServerId server() const { return options_.server; }
  void SetOutOfTouch(bool is_out_of_touch) { is_out_of_touch_ = is_out_of_touch; }
  // On a connection that the caller keeps, and so waits for no other use. It is made if need be.
  Result<> UseOwn(std::unique_ptr<Connection>& own, Duration patience, const Work& work);

 private:
  // Readers and writers are counted apart, so that no flood of reads keeps a commit waiting.
  static constexpr int kMostOfEachKind = 12;

  Result<> Use(Access access, const Work& work) override;
  Result<> UseOrDrop(std::unique_ptr<Connection>& connection, Connection::Options options,
                     const Work& work);
  [[nodiscard]] Error Explain(const sql::Failure& failure) const;

  const Library& pq_;
  const Options options_;
  const std::string place_;
  std::atomic<bool> is_out_of_touch_ = false;

  std::mutex mutex_;
  std::condition_variable returned_;
  int readers_ = 0;
  int writers_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace muster::store::postgres
