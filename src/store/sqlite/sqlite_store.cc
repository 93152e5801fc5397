#include "store/sqlite/sqlite_store.h"

#include "store/codec.h"
#include "store/sqlite/partition_store.h"
#include "store/sqlite/writing.h"

namespace muster::store::sqlite {
namespace {

class SqliteCatalog final : public Catalog {
 public:
  explicit SqliteCatalog(std::shared_ptr<StoreFile> file) : file_(std::move(file)) {}

  Result<std::vector<std::string>> ListPartitions() override {
    return file_->Read([](Database& db) {
      std::vector<std::string> names;
      Rows rows = db.Query("SELECT name FROM partitions ORDER BY name");
      while (rows.Next()) names.emplace_back(rows.Bytes(0));
      return names;
    });
  }

  std::unique_ptr<Store> OpenPartition(const std::string& name) override {
    return PartitionOf(file_, name);
  }

  Result<> WantTrees(const std::map<std::string, core::TreeChange>& trees) override {
    return Commit([&](Database& db) {
      for (const auto& [partition, change] : trees) {
        AddPartition(db, partition, file_->options().first_attempt);
        WriteWantedTree(db, partition, change);
      }
    });
  }

  Result<std::vector<TokenRow>> ReadTokens() override {
    return file_->Read([](Database& db) {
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
    return Commit([&](Database& db) { WriteToken(db, token); });
  }

  Result<> RemoveToken(const std::string& id) override {
    return Commit([&](Database& db) { db.Run("DELETE FROM tokens WHERE id = ?1", id); });
  }

 private:
  template <typename Body>
  Result<> Commit(Body body) {
    return file_->WriteAndMark([&](Database& db) -> Result<> {
      db.Run("UPDATE catalog SET commits = commits + 1");
      body(db);
      return {};
    });
  }

  const std::shared_ptr<StoreFile> file_;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenCatalog(const Options& options) {
  MUSTER_ASSIGN(std::shared_ptr<StoreFile> file, StoreFile::Open(options));
  return std::make_unique<SqliteCatalog>(std::move(file));
}

Result<std::unique_ptr<Store>> Open(const Options& options) {
  MUSTER_ASSIGN(const std::unique_ptr<Catalog> catalog, OpenCatalog(options));
  return catalog->OpenPartition(kDefaultPartition);
}

}  // namespace muster::store::sqlite
