#include "blobs/disk/disk_inventory.h"

#include "blobs/disk/large_files.h"

namespace muster::blobs {
namespace {

using store::sqlite::Blob;
using store::sqlite::Database;
using store::sqlite::Rows;

class DiskInventory final : public Inventory {
 public:
  explicit DiskInventory(std::filesystem::path directory) : directory_(std::move(directory)) {}

  Result<std::vector<Item>> After(const std::string& key) override {
    std::vector<Item> items;
    MUSTER_TRY(Read([&](Database& db) {
      Rows rows = db.Query(
          "SELECT key, size, file FROM items WHERE key > ?1 ORDER BY key LIMIT 1000", Blob{key});
      while (rows.Next()) {
        items.push_back(
            {.key = std::string(rows.Bytes(0)), .size = rows.Integer(1), .file = rows.Integer(2)});
      }
    }));
    return items;
  }

  Result<std::optional<Found>> Find(const std::string& key) override {
    std::optional<Found> found;
    MUSTER_TRY(Read([&](Database& db) { found = disk::FindIn(db, key); }));
    return found;
  }

  Result<Source> OpenFileOf(const Item& item) override {
    Result<Fd> file = disk::OpenLargeFile(directory_, item);
    if (!file && file.error().code != Code::kNotFound) return std::unexpected(file.error());
    return disk::SourceOf(std::move(file).value_or(Fd()));
  }

 private:
  // Each statement is its own transaction, so that the server's log can be folded in between.
  Result<> Read(const std::function<void(Database&)>& work) try {
    const std::filesystem::path file = directory_ / "index.db";
    if (std::error_code error; !index_ && !std::filesystem::exists(file, error) && !error)
      return {};
    if (!index_) index_.emplace(file);
    work(*index_);
    return {};
  } catch (const store::sqlite::Failure& failure) {
    return std::unexpected(disk::Explain(failure, directory_));
  }

  const std::filesystem::path directory_;
  std::optional<Database> index_;
};

}  // namespace

std::unique_ptr<Inventory> InventoryOfDisk(std::filesystem::path directory) {
  return std::make_unique<DiskInventory>(std::move(directory));
}

}  // namespace muster::blobs
