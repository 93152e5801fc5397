#include "store/sql/sql_catalog.h"

#include "store/codec.h"
#include "store/sql/partition_store.h"
#include "store/sql/writing.h"

namespace muster::store::sql {
namespace {

std::optional<std::string> FindSetting(Database& db, const std::string& name) {
  Rows rows = db.Query("SELECT value FROM settings WHERE name = ?1", name);
  return rows.Next() ? std::optional<std::string>(rows.Bytes(0)) : std::nullopt;
}

// One that cannot be read is about to be replaced.
std::uint64_t WantedRevision(Database& db, const std::string& partition) {
  Rows rows = db.Query("SELECT body FROM trees WHERE partition = ?1 AND is_wanted = 1", partition);
  core::TreeChange wanted;
  return rows.Next() && Decode(rows.Bytes(0), wanted) ? wanted.revision : 0;
}

class SqlCatalog final : public Catalog {
 public:
  SqlCatalog(std::shared_ptr<Pool> pool, std::shared_ptr<Membership> membership)
      : pool_(std::move(pool)), membership_(std::move(membership)) {}

  Result<std::vector<std::string>> ListPartitions() override {
    return pool_->Read([](Database& db) {
      std::vector<std::string> names;
      Rows rows = db.Query("SELECT name FROM partitions ORDER BY name");
      while (rows.Next()) names.emplace_back(rows.Bytes(0));
      return names;
    });
  }

  std::unique_ptr<Store> OpenPartition(const std::string& name) override {
    return PartitionOf(pool_, name);
  }

  Result<> WantTrees(const std::map<std::string, core::TreeChange>& trees) override {
    return Commit([&](Database& db) -> Result<> {
      for (const auto& [partition, change] : trees) {
        if (WantedRevision(db, partition) >= change.revision)
          return Fail(Code::kUnavailable, "another queue file was applied meanwhile; try again");
        AddPartition(db, partition, pool_->first_attempt());
        WriteWantedTree(db, partition, change);
      }
      return {};
    });
  }

  Result<std::vector<TokenRow>> ReadTokens() override {
    return pool_->Read([](Database& db) {
      std::vector<TokenRow> tokens;
      Rows rows = db.Query("SELECT body FROM tokens ORDER BY rowid");
      while (rows.Next()) {
        if (Decode(rows.Bytes(0), tokens.emplace_back())) continue;
        throw Failure(Failure::Kind::kDamagedRow, "the checksum of a token is wrong");
      }
      return tokens;
    });
  }

  Result<> AddToken(const TokenRow& token) override {
    return Commit([&](Database& db) -> Result<> {
      WriteToken(db, token);
      return {};
    });
  }

  Result<> RemoveToken(const std::string& id) override {
    return Commit([&](Database& db) -> Result<> {
      db.Run("DELETE FROM tokens WHERE id = ?1", id);
      return {};
    });
  }

  Result<std::optional<std::string>> ReadSetting(const std::string& name) override {
    return pool_->Read([&](Database& db) { return FindSetting(db, name); });
  }

  Result<std::string> Settle(const std::string& name, const std::string& proposal) override {
    return pool_->Write([&](Database& db) -> Result<std::string> {
      db.Run("INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO NOTHING", name, Blob{proposal});
      return FindSetting(db, name).value_or(proposal);
    });
  }

  Membership* membership() override { return membership_.get(); }
  Pool& pool() override { return *pool_; }

 private:
  // The count comes first, since its row's lock is what puts these in order.
  template <typename Body>
  Result<> Commit(Body body) {
    return pool_->WriteAndMark([&](Database& db) {
      db.Run("UPDATE catalog SET commits = commits + 1");
      return body(db);
    });
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<Membership> membership_;
};

}  // namespace

std::unique_ptr<Catalog> CatalogOf(std::shared_ptr<Pool> pool,
                                   std::shared_ptr<Membership> membership) {
  return std::make_unique<SqlCatalog>(std::move(pool), std::move(membership));
}

}  // namespace muster::store::sql
