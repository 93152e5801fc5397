#include "store/postgres/members.h"

namespace muster::store::postgres {
namespace {

using sql::Database;
using sql::Rows;

Roll ReadRoll(Database& db) {
  Roll roll;
  // These first, so that an owner is missing from the servers only if it has left.
  for (Rows rows = db.Query("SELECT name, owner, epoch FROM partitions ORDER BY name");
       rows.Next();) {
    roll.partitions.push_back({.name = std::string(rows.Bytes(0)),
                               .owner = rows.As<ServerId>(1),
                               .epoch = rows.As<Epoch>(2)});
  }
  for (Rows rows = db.Query("SELECT id, address, beats FROM servers ORDER BY id"); rows.Next();) {
    roll.servers.push_back({.id = rows.As<ServerId>(0),
                            .address = std::string(rows.Bytes(1)),
                            .beats = rows.Integer(2)});
  }
  for (Rows rows = db.Query("SELECT partition, name FROM fleets"); rows.Next();)
    roll.fleets.emplace(rows.Bytes(0), rows.Bytes(1));
  roll.catalog_commits = db.QueryInteger("SELECT commits FROM catalog");
  return roll;
}

// A server that froze while it was sending a transaction is not idle, so no timeout would end that.
void EndSessionsIfGone(Database& db, ServerId server) {
  if (server == ServerId{}) return;
  db.Run(
      "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = current_user AND "
      "application_name = encode(?1, 'escape') AND NOT EXISTS (SELECT FROM servers WHERE id = ?2)",
      SessionNameOf(server), server);
}

class Members final : public Membership {
 public:
  explicit Members(std::shared_ptr<Connections> pool) : pool_(std::move(pool)) {}

  [[nodiscard]] ServerId self() const override { return pool_->server(); }

  Result<Roll> Beat(const std::string& address, Duration patience) override {
    Roll roll;
    MUSTER_TRY(pool_->UseOwn(connection_, patience, [&](Database& db) -> Result<> {
      // A beat that a crash loses is of no account, and one that waits for a busy disk is late.
      db.Run("SELECT set_config('synchronous_commit', 'off', true)");
      db.Run("INSERT INTO servers VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET beats = ?3",
             self(), address, ++beats_);
      roll = ReadRoll(db);
      return {};
    }));
    return roll;
  }

  void SetOutOfTouch(bool is_out_of_touch) override { pool_->SetOutOfTouch(is_out_of_touch); }

  Result<> Expel(const Roll::Server& server) override {
    return pool_->Write([&](Database& db) -> Result<> {
      db.Run("DELETE FROM servers WHERE id = ?1 AND beats = ?2", server.id, server.beats);
      EndSessionsIfGone(db, server.id);
      return {};
    });
  }

  Result<> Transfer(const std::string& partition, ServerId from, ServerId to) override {
    return pool_->Write([&](Database& db) -> Result<> {
      if (from != self()) EndSessionsIfGone(db, from);
      db.Run(
          "UPDATE partitions SET owner = ?3, epoch = epoch + 1 WHERE name = ?1 AND owner = ?2 "
          "AND (owner = ?4 OR NOT EXISTS (SELECT FROM servers WHERE id = ?2))",
          partition, from, to, self());
      return {};
    });
  }

  Result<> Leave() override {
    return pool_->Write([&](Database& db) -> Result<> {
      db.Run("DELETE FROM servers WHERE id = ?1", self());
      return {};
    });
  }

 private:
  const std::shared_ptr<Connections> pool_;
  std::unique_ptr<Connection> connection_;
  std::int64_t beats_ = 0;
};

}  // namespace

std::shared_ptr<Membership> MembershipOf(std::shared_ptr<Connections> pool) {
  return std::make_shared<Members>(std::move(pool));
}

}  // namespace muster::store::postgres
