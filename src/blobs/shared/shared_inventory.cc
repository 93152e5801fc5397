#include "blobs/shared/shared_inventory.h"

#include "blobs/shared/index.h"
#include "blobs/shared/objects.h"

namespace muster::blobs {
namespace {

class SharedInventory final : public Inventory {
 public:
  SharedInventory(store::sql::Pool& pool, std::shared_ptr<Bucket> bucket)
      : index_(pool, {}), bucket_(std::move(bucket)) {}

  Result<std::vector<Item>> After(const std::string& key) override {
    MUSTER_ASSIGN(std::vector<shared::Row> rows, index_.After(key));
    std::vector<Item> items;
    items.reserve(rows.size());
    for (shared::Row& row : rows) items.push_back(std::move(row.item));
    return items;
  }

  Result<std::optional<Found>> Find(const std::string& key) override {
    return index_.Find(key, Look::kPeek);
  }

  Result<Source> OpenFileOf(const Item& item) override { return shared::SourceOf(*bucket_, item); }

 private:
  shared::Index index_;
  const std::shared_ptr<Bucket> bucket_;
};

}  // namespace

std::unique_ptr<Inventory> InventoryOfShared(store::sql::Pool& pool,
                                             std::shared_ptr<Bucket> bucket) {
  return std::make_unique<SharedInventory>(pool, std::move(bucket));
}

}  // namespace muster::blobs
