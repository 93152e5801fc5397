#include "blobs/inventory.h"

namespace muster::blobs {
namespace {

class InventoryContents final : public Contents {
 public:
  InventoryContents(std::unique_ptr<BlobStore> logs, std::unique_ptr<Inventory> inventory)
      : logs_(std::move(logs)), inventory_(std::move(inventory)) {}

  BlobStore& logs() override { return *logs_; }

  Result<> VisitBlobs(const BlobVisitor& visit) override {
    return VisitItems([&](const Item& item) {
      const std::optional<BlobId> id = item.AsBlob();
      return id ? visit(*id) : Result<>();
    });
  }

  Result<> VisitEntries(const EntryVisitor& visit) override {
    return VisitItems([&](const Item& item) -> Result<> {
      if (item.AsBlob()) return {};
      MUSTER_ASSIGN(std::optional<Found> found, inventory_->Find(item.key));
      if (!found) return {};
      if (found->item.file != 0) {
        MUSTER_ASSIGN(const Source source, inventory_->OpenFileOf(found->item));
        MUSTER_ASSIGN(found->bytes, source(0, found->item.size));
      }
      const std::optional<Entry> entry = UnsealEntry(found->bytes);
      return entry ? visit(entry->key, entry->value) : Result<>();
    });
  }

  Result<std::unique_ptr<Cache::Reader>> OpenBlob(const BlobId& id) override {
    if (id.IsEmptyBlob()) return ReaderOf("");
    MUSTER_ASSIGN(std::optional<Found> found, inventory_->Find(ItemOf(id).key));
    if (!found || found->item.size != id.size) return Absent(id);
    const Item& item = found->item;
    if (item.file == 0) {
      if (BlobId::Of(found->bytes) != id) return DamagedUnlessGone(id, item);
      return ReaderOf(std::move(found->bytes));
    }
    MUSTER_ASSIGN(Source source, inventory_->OpenFileOf(item));
    return CheckedReader(id, std::move(source),
                         [this, id, item] { return DamagedUnlessGone(id, item); });
  }

 private:
  Result<> VisitItems(const std::function<Result<>(const Item&)>& visit) {
    for (std::string last;;) {
      MUSTER_ASSIGN(const std::vector<Item> items, inventory_->After(last));
      if (items.empty()) return {};
      for (const Item& item : items) {
        MUSTER_TRY(visit(item));
      }
      last = items.back().key;
    }
  }

  std::unexpected<Error> DamagedUnlessGone(const BlobId& id, const Item& item) {
    MUSTER_ASSIGN(const std::optional<Found> found, inventory_->Find(item.key));
    if (!found || found->item.file != item.file) return Absent(id);
    return Fail(Code::kDamaged, "the blob {} is damaged", id.ToString());
  }

  const std::unique_ptr<BlobStore> logs_;
  const std::unique_ptr<Inventory> inventory_;
};

}  // namespace

std::unique_ptr<Contents> ContentsOf(std::unique_ptr<BlobStore> logs,
                                     std::unique_ptr<Inventory> inventory) {
  return std::make_unique<InventoryContents>(std::move(logs), std::move(inventory));
}

}  // namespace muster::blobs
