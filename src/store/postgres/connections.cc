#include "store/postgres/connections.h"

namespace muster::store::postgres {
namespace {

using sql::Failure;

// A server finds out much sooner by its beats. This is for the one connection that has gone dead.
constexpr Duration kPatience = std::chrono::seconds(30);

}  // namespace

std::string SessionNameOf(ServerId server) { return fmt::format("muster {:x}", Number(server)); }

bool Connections::Owns(sql::Database& db, const std::string& partition) {
  return db
      .Query("SELECT 1 FROM partitions WHERE name = ?1 AND owner = ?2 FOR UPDATE", partition,
             options_.server)
      .Next();
}

Result<> Connections::Use(Access access, const Work& work) {
  const bool writes = access == Access::kWrite || access == Access::kWriteAndMark;
  int& in_use = writes ? writers_ : readers_;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return in_use < kMostOfEachKind; });
  if (is_out_of_touch_)
    return std::unexpected(Explain(Failure(Failure::Kind::kOther, "it is out of reach")));
  ++in_use;
  std::unique_ptr<Connection> connection;
  if (!idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();

  const auto transact = [&](sql::Database& db) -> Result<> {
    if (writes) {
      db.Run("BEGIN");
    } else {
      db.Run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
      db.Run("SET LOCAL idle_in_transaction_session_timeout = 0");
    }
    MUSTER_TRY(work(db));
    db.Run("COMMIT");
    return {};
  };
  const Connection::Options options{.patience = kPatience, .gives_up = &is_out_of_touch_};
  Result<> outcome = writes || access == Access::kSnapshot
                         ? UseOrDrop(connection, options, std::cref(transact))
                         : UseOrDrop(connection, options, work);

  lock.lock();
  if (connection) idle_.push_back(std::move(connection));
  --in_use;
  returned_.notify_all();
  return outcome;
}

Result<> Connections::UseOwn(std::unique_ptr<Connection>& own, Duration patience,
                             const Work& work) {
  Result<> outcome = UseOrDrop(own, {.patience = patience}, work);
  if (outcome) return outcome;
  // What became of this one may have become of them all, without a word.
  const std::scoped_lock lock(mutex_);
  idle_.clear();
  return outcome;
}

// To close a connection rolls its transaction back.
Result<> Connections::UseOrDrop(std::unique_ptr<Connection>& connection,
                                Connection::Options options, const Work& work) {
  Result<> outcome;
  try {
    if (!connection || connection->IsClosed()) {
      options.url = options_.url;
      options.name = SessionNameOf(options_.server);
      connection = std::make_unique<Connection>(pq_, std::move(options));
    }
    outcome = work(*connection);
    if (outcome) connection->Settle();
  } catch (const Failure& failure) {
    outcome = std::unexpected(Explain(failure));
  }
  if (!outcome) connection.reset();
  return outcome;
}

Error Connections::Explain(const Failure& failure) const {
  switch (failure.kind()) {
    case Failure::Kind::kFull:
      return {.code = Code::kExhausted,
              .message = fmt::format("the disk of {} is full; free some space", place_),
              .retry_after = std::chrono::seconds(5)};
    case Failure::Kind::kDamagedPage:
    case Failure::Kind::kDamagedRow:
      return {.code = Code::kDamaged,
              .message = fmt::format("the store in {} is damaged: {}. Restore a backup", place_,
                                     failure.what())};
    case Failure::Kind::kMissingRow: return {.code = Code::kNotFound, .message = failure.what()};
    case Failure::Kind::kNullRefused: return Fenced();
    case Failure::Kind::kOther: break;
  }
  return {.code = Code::kUnavailable,
          .message = fmt::format("cannot use {} ({})", place_, failure.what())};
}

}  // namespace muster::store::postgres
