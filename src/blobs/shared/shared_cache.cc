#include "blobs/shared/shared_cache.h"

#include <algorithm>

#include "base/limits.h"
#include "base/log.h"
#include "blobs/digest.h"
#include "blobs/missing.h"
#include "blobs/shared/copies.h"
#include "blobs/shared/janitor.h"
#include "blobs/shared/objects.h"
#include "blobs/shared/room.h"

namespace muster::blobs {
namespace {

using shared::Change;

// Most of a build's Directories, Commands and Actions are this small, and so cost no call to S3.
constexpr std::int64_t kMaxInlineBytes = 4 * kKiB;
// An entry can be replaced, so no server keeps a copy of it.
constexpr std::int64_t kMaxInlineEntryBytes = 64 * kKiB;

// What the cache, its writers and its readers work with.
struct Parts {
  store::sql::Pool& pool;
  std::shared_ptr<Bucket> bucket;
  shared::Index index;
  shared::Room room;
  shared::Copies copies;

  Parts(store::sql::Pool& of_store, std::shared_ptr<Bucket> of_objects,
        std::unique_ptr<Cache> local, std::int64_t capacity, const shared::Policy& policy)
      : pool(of_store),
        bucket(std::move(of_objects)),
        index(pool, policy),
        room(capacity, policy, index, *bucket),
        copies(std::move(local)) {}

  // After a failure the rows may be there, so the objects stay.
  Result<> Apply(std::span<Change> changes) {
    MUSTER_TRY(index.Apply(changes));
    shared::RemoveDisplaced(*bucket, changes);
    return {};
  }

  Result<> Store(std::span<Change> changes) {
    // The space that SQLite has left is for finishing work.
    MUSTER_TRY(pool.CheckSpace());
    std::int64_t charge = 0;
    for (const Change& change : changes) charge += change.item.Charge();
    Quota::Claim claim(room);
    MUSTER_TRY(claim.Grow(charge));
    MUSTER_TRY(shared::UploadObjects(*bucket, changes));
    return Apply(changes);
  }

  // False if it had just been evicted.
  Result<bool> DropDamaged(const Item& item, std::string_view what) {
    Change removal{.kind = Change::Kind::kRemove, .item = item};
    MUSTER_TRY(Apply({&removal, 1}));
    if (removal.was_made) {
      Warn("{} was damaged or missing in {}, and is dropped", what,
           item.file == 0 ? "the store" : bucket->PlaceOf(shared::ObjectOf(item)));
    }
    return removal.was_made;
  }

  // So that clients find it missing, and upload it again.
  std::unexpected<Error> DropDamaged(const BlobId& id, const Item& item) {
    MUSTER_ASSIGN(const bool was_there, DropDamaged(item, "the blob " + id.ToString()));
    if (!was_there) return Absent(id);
    return Fail(Code::kNotFound, "the blob {} was damaged in the blob store; upload it again",
                id.ToString());
  }
};

Item NewItemOf(const BlobId& id) {
  Item item = ItemOf(id);
  if (id.size > kMaxInlineBytes) item.file = NewFileNumber();
  return item;
}

class RowWriter final : public Cache::Writer {
 public:
  RowWriter(Cache& cache, BlobId id) : cache_(cache), id_(std::move(id)) {}

  Result<> Append(std::string_view bytes) override {
    MUSTER_TRY(CheckWithin(id_, std::ssize(bytes_) + std::ssize(bytes)));
    bytes_ += bytes;
    return {};
  }

  Result<> Commit() override {
    const Cache::Blob blob{.id = id_, .bytes = bytes_};
    return cache_.Put({&blob, 1}).front();
  }

 private:
  Cache& cache_;
  const BlobId id_;
  std::string bytes_;
};

// It claims room as bytes arrive, so that merely naming a huge blob evicts nothing.
class ObjectWriter final : public Cache::Writer {
 public:
  ObjectWriter(Parts& parts, BlobId id, Item item, std::unique_ptr<Bucket::Upload> upload)
      : parts_(parts),
        id_(std::move(id)),
        item_(std::move(item)),
        upload_(std::move(upload)),
        copy_(parts.copies.Begin(id_)) {}

  Result<> Append(std::string_view bytes) override {
    MUSTER_TRY(CheckWithin(id_, written_ + std::ssize(bytes)));
    MUSTER_TRY(claim_.Grow(std::ssize(bytes)));
    MUSTER_TRY(upload_->Append(bytes));
    copy_.Append(bytes);
    digester_.Add(bytes);
    written_ += std::ssize(bytes);
    return {};
  }

  Result<> Commit() override {
    MUSTER_TRY(CheckMatch(id_, {.hash = digester_.Finish(), .size = written_}));
    MUSTER_TRY(upload_->Finish());
    Change addition{.item = item_};
    MUSTER_TRY(parts_.Apply({&addition, 1}));
    claim_.Release();
    copy_.Commit();
    return {};
  }

 private:
  Parts& parts_;
  const BlobId id_;
  const Item item_;
  const std::unique_ptr<Bucket::Upload> upload_;
  shared::Copies::Draft copy_;
  Quota::Claim claim_{parts_.room};
  Digester digester_;
  std::int64_t written_ = 0;
};

class SharedCache final : public Cache {
 public:
  SharedCache(store::sql::Pool& pool, std::shared_ptr<Bucket> bucket, std::unique_ptr<Cache> copies,
              std::int64_t capacity, const shared::Policy& policy)
      : parts_(pool, std::move(bucket), std::move(copies), capacity, policy),
        janitor_(shared::StartJanitor(*parts_.bucket, parts_.index)) {}

  Result<> Measure() { return parts_.index.Measure(); }

  [[nodiscard]] std::int64_t capacity() const override { return parts_.room.capacity(); }
  void SetKeeper(Keeper keeper) override { parts_.room.SetKeeper(std::move(keeper)); }

  Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids) override {
    return MissingFrom(parts_.index, ids);
  }

  std::vector<Result<>> Put(std::span<const Blob> blobs) override {
    std::vector<Item> items;
    for (const Blob& blob : blobs) items.push_back(NewItemOf(blob.id));
    const Result<std::vector<bool>> found = parts_.index.Contains(items);
    if (!found) return {blobs.size(), std::unexpected(found.error())};

    std::vector<Result<>> answers(blobs.size());
    Batch batch;
    for (std::size_t i = 0; i < blobs.size(); ++i) {
      const auto& [id, bytes] = blobs[i];
      answers[i] = CheckMatch(id, BlobId::Of(bytes));
      if (!answers[i] || (*found)[i] || id.IsEmptyBlob()) continue;
      answers[i] = parts_.room.CheckFits(items[i]);
      if (!answers[i]) continue;
      // Together they might not fit a very small cache, though each does.
      if (batch.charge + items[i].Charge() > capacity() / 4) Flush(batch);
      batch.charge += items[i].Charge();
      batch.changes.push_back({.item = items[i], .bytes = bytes});
      batch.answers.push_back(&answers[i]);
      if (items[i].file != 0) batch.to_copy.push_back(blobs[i]);
    }
    Flush(batch);
    return answers;
  }

  Result<std::string> Get(const BlobId& id) override { return ReadWhole(id, Look::kUse); }
  Result<std::string> Peek(const BlobId& id) override { return ReadWhole(id, Look::kPeek); }

  Result<std::unique_ptr<Writer>> OpenWriter(const BlobId& id) override {
    Item item = NewItemOf(id);
    MUSTER_TRY(parts_.room.CheckFits(item));
    if (item.file == 0) return std::make_unique<RowWriter>(*this, id);
    MUSTER_ASSIGN(auto upload, parts_.bucket->Begin(shared::ObjectOf(item), id.size));
    return std::make_unique<ObjectWriter>(parts_, id, std::move(item), std::move(upload));
  }

  Result<std::unique_ptr<Reader>> OpenReader(const BlobId& id) override {
    return Open(id, Look::kUse);
  }

  Result<> PutEntry(const std::string& key, std::string_view value) override {
    const std::string sealed = SealEntry(key, value);
    Change change{.kind = Change::Kind::kReplace,
                  .item = {.key = KeyOfEntry(key), .size = std::ssize(sealed)},
                  .bytes = sealed};
    if (change.item.size > kMaxInlineEntryBytes) change.item.file = NewFileNumber();
    MUSTER_TRY(parts_.room.CheckFits(change.item));
    return parts_.Store({&change, 1});
  }

  Result<std::optional<std::string>> GetEntry(const std::string& key) override {
    MUSTER_ASSIGN(const auto found, parts_.index.Find(KeyOfEntry(key), Look::kUse));
    if (!found) return std::nullopt;
    MUSTER_ASSIGN(const std::string sealed, shared::BytesOf(*parts_.bucket, *found));
    std::optional<Entry> entry = UnsealEntry(sealed);
    if (entry && entry->key == key) return std::move(entry->value);
    MUSTER_TRY(parts_.DropDamaged(found->item, "a cached result"));
    return std::nullopt;
  }

 private:
  // They share a claim, and their outcome.
  struct Batch {
    std::vector<Change> changes;
    std::vector<Result<>*> answers;
    std::vector<Blob> to_copy;
    std::int64_t charge = 0;
  };

  void Flush(Batch& batch) {
    if (batch.changes.empty()) return;
    const Result<> stored = parts_.Store(batch.changes);
    if (stored) parts_.copies.Add(batch.to_copy);
    for (Result<>* answer : batch.answers) *answer = stored;
    batch = {};
  }

  // The index is asked even if there is a copy, so that all servers agree on what is there.
  Result<std::unique_ptr<Reader>> Open(const BlobId& id, Look look) {
    if (id.IsEmptyBlob()) return ReaderOf("");
    MUSTER_ASSIGN(auto found, parts_.index.Find(ItemOf(id).key, look));
    if (!found || found->item.size != id.size) return Absent(id);
    const Item& item = found->item;
    if (item.file == 0) {
      if (BlobId::Of(found->bytes) != id) return parts_.DropDamaged(id, item);
      return ReaderOf(std::move(found->bytes));
    }
    const auto renew = [this, item, look] {
      if (look == Look::kUse) std::ignore = parts_.index.Contains({&item, 1});
    };
    const auto on_damage = [this, id, item] { return parts_.DropDamaged(id, item); };
    return parts_.copies.Open(
        id, CheckedReader(id, shared::SourceOf(*parts_.bucket, item, renew), on_damage));
  }

  Result<std::string> ReadWhole(const BlobId& id, Look look) {
    MUSTER_ASSIGN(const auto reader, Open(id, look));
    return reader->Read(0, id.size);
  }

  Parts parts_;
  std::jthread janitor_;
};

}  // namespace

Result<std::unique_ptr<Cache>> OpenSharedCache(store::sql::Pool& pool,
                                               std::shared_ptr<Bucket> bucket,
                                               std::unique_ptr<Cache> copies, std::int64_t capacity,
                                               const shared::Policy& policy) {
  auto cache =
      std::make_unique<SharedCache>(pool, std::move(bucket), std::move(copies), capacity, policy);
  MUSTER_TRY(cache->Measure());
  return cache;
}

}  // namespace muster::blobs
