#include "blobs/disk/disk_cache.h"

#include <fcntl.h>

#include <algorithm>

#include "base/limits.h"
#include "base/log.h"
#include "base/random.h"
#include "blobs/checks.h"
#include "blobs/digest.h"
#include "blobs/disk/room.h"
#include "blobs/missing.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;
using disk::Index;
using disk::Room;

// A file costs three syncs, and a row a share of one.
constexpr std::int64_t kMaxInlineBytes = 128 * kKiB;

// What the cache, its writers and its readers work with.
struct Parts {
  std::unique_ptr<Index> index;
  disk::LargeFiles files;
  Room room;

  Parts(const fs::path& directory, std::int64_t capacity, DiskSurroundings surroundings,
        std::unique_ptr<Index> opened)
      : index(std::move(opened)),
        files(directory, *index),
        room(directory, capacity, std::move(surroundings), *index, files) {}
};

// So that clients find it missing, and upload it again.
std::unexpected<Error> DropDamaged(Parts& parts, const BlobId& id, const Item& item) {
  if (item.file != 0) parts.files.MoveToLimbo(item);
  const Result<bool> removed = parts.index->Remove(item);
  if (item.file != 0) parts.files.Settle(item);
  if (!removed) return std::unexpected(removed.error());
  if (!*removed) return Absent(id);
  Warn("the blob {} was damaged, and is dropped; check the disk", id.ToString());
  return Fail(Code::kNotFound, "the blob {} was damaged on the server's disk; upload it again",
              id.ToString());
}

Result<> AddInline(Parts& parts, std::span<const Index::Addition> additions) {
  std::int64_t charge = 0;
  for (const Index::Addition& addition : additions) charge += addition.item.Charge();
  Room::Claim claim(parts.room);
  MUSTER_TRY(claim.Grow(charge));
  return parts.index->Add(additions);
}

// It claims room as bytes arrive, so that merely naming a huge blob evicts nothing.
class BlobWriter final : public Cache::Writer {
 public:
  BlobWriter(Parts& parts, BlobId id, Item item, Fd file)
      : parts_(parts), id_(std::move(id)), item_(std::move(item)), file_(std::move(file)) {}
  ~BlobWriter() override { Settle(); }

  Result<> Append(std::string_view bytes) override {
    MUSTER_TRY(CheckWithin(id_, written_ + std::ssize(bytes)));
    if (item_.file == 0) {
      bytes_ += bytes;
    } else {
      MUSTER_TRY(claim_.Grow(std::ssize(bytes)));
      MUSTER_TRY(WriteAt(file_, written_, bytes));
      StartWriteBack(std::ssize(bytes));
    }
    digester_.Add(bytes);
    written_ += std::ssize(bytes);
    return {};
  }

  Result<> Commit() override {
    MUSTER_TRY(CheckMatch(id_, {.hash = digester_.Finish(), .size = written_}));
    if (id_.IsEmptyBlob()) return {};
    if (item_.file == 0) {
      const Index::Addition addition{.item = item_, .bytes = bytes_};
      return AddInline(parts_, {&addition, 1});
    }
    Result<> committed = parts_.files.Commit(item_, file_);
    Settle();
    return committed;
  }

 private:
  // Otherwise one sync at the end has it all to write, and the job store's commits wait behind it.
  void StartWriteBack(std::int64_t added) const {
    constexpr std::int64_t kStride = 8 * kMiB;
    if ((written_ + added) / kStride == written_ / kStride) return;
    ::sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  void Settle() {
    claim_.Release();
    if (std::exchange(file_, Fd())) parts_.files.Settle(item_);
  }

  Parts& parts_;
  const BlobId id_;
  const Item item_;
  Fd file_;
  std::string bytes_;  // If it has no file.
  Room::Claim claim_{parts_.room};
  Digester digester_;
  std::int64_t written_ = 0;
};

class DiskCache final : public Cache {
 public:
  DiskCache(const fs::path& directory, std::int64_t capacity, DiskSurroundings surroundings,
            std::unique_ptr<Index> index)
      : parts_(directory, capacity, std::move(surroundings), std::move(index)) {}

  Result<> Recover() const { return parts_.files.Recover(); }

  [[nodiscard]] std::int64_t capacity() const override { return parts_.room.capacity(); }
  void SetKeeper(Keeper keeper) override { parts_.room.SetKeeper(std::move(keeper)); }

  Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids) override {
    return MissingFrom(*parts_.index, ids);
  }

  std::vector<Result<>> Put(std::span<const Blob> blobs) override {
    std::vector<Item> items;
    for (const Blob& blob : blobs) items.push_back(ItemOf(blob.id));
    const Result<std::vector<bool>> found = parts_.index->Contains(items);
    if (!found) return {blobs.size(), std::unexpected(found.error())};

    std::vector<Result<>> answers(blobs.size());
    SmallBlobs small;
    for (std::size_t i = 0; i < blobs.size(); ++i) {
      const auto& [id, bytes] = blobs[i];
      if (!(*found)[i] && id.size > kMaxInlineBytes) {
        answers[i] = PutLarge(blobs[i]);
        continue;
      }
      answers[i] = CheckMatch(id, BlobId::Of(bytes));
      if (!answers[i] || (*found)[i] || id.IsEmptyBlob()) continue;
      answers[i] = parts_.room.CheckFits(items[i]);
      if (!answers[i]) continue;
      // Together they might not fit a very small cache, though each does.
      if (small.charge + items[i].Charge() > capacity() / 4) Flush(small);
      small.charge += items[i].Charge();
      small.additions.push_back({.item = items[i], .bytes = bytes});
      small.answers.push_back(&answers[i]);
    }
    Flush(small);
    return answers;
  }

  Result<std::string> Get(const BlobId& id) override { return ReadWhole(id, Look::kUse); }
  Result<std::string> Peek(const BlobId& id) override { return ReadWhole(id, Look::kPeek); }

  Result<std::unique_ptr<Writer>> OpenWriter(const BlobId& id) override {
    Item item = ItemOf(id);
    if (id.size > kMaxInlineBytes) item.file = NewFileNumber();
    MUSTER_TRY(parts_.room.CheckFits(item));
    Fd file;
    if (item.file != 0) {
      MUSTER_ASSIGN(file, parts_.files.Create(item));
    }
    return std::make_unique<BlobWriter>(parts_, id, std::move(item), std::move(file));
  }

  Result<std::unique_ptr<Reader>> OpenReader(const BlobId& id) override {
    return Open(id, Look::kUse);
  }

  Result<> PutEntry(const std::string& key, std::string_view value) override {
    const std::string sealed = SealEntry(key, value);
    const Index::Addition addition{.item = {.key = KeyOfEntry(key), .size = std::ssize(sealed)},
                                   .bytes = sealed,
                                   .replaces = true};
    MUSTER_TRY(parts_.room.CheckFits(addition.item));
    return AddInline(parts_, {&addition, 1});
  }

  Result<std::optional<std::string>> GetEntry(const std::string& key) override {
    MUSTER_ASSIGN(const auto found, parts_.index->Find(KeyOfEntry(key), Look::kUse));
    if (!found) return std::nullopt;
    std::optional<Entry> entry = UnsealEntry(found->bytes);
    if (entry && entry->key == key) return std::move(entry->value);
    Warn("a cached result was damaged, and is dropped; check the disk");
    MUSTER_TRY(parts_.index->Remove(found->item));
    return std::nullopt;
  }

 private:
  // They share a commit, and its outcome.
  struct SmallBlobs {
    std::vector<Index::Addition> additions;
    std::vector<Result<>*> answers;
    std::int64_t charge = 0;
  };

  void Flush(SmallBlobs& small) {
    if (small.additions.empty()) return;
    const Result<> added = AddInline(parts_, small.additions);
    for (Result<>* answer : small.answers) *answer = added;
    small = {};
  }

  Result<> PutLarge(const Blob& blob) {
    MUSTER_ASSIGN(const auto writer, OpenWriter(blob.id));
    MUSTER_TRY(writer->Append(blob.bytes));
    return writer->Commit();
  }

  Result<std::unique_ptr<Reader>> Open(const BlobId& id, Look look) {
    if (id.IsEmptyBlob()) return ReaderOf("");
    MUSTER_ASSIGN(auto found, parts_.index->Find(ItemOf(id).key, look));
    if (!found || found->item.size != id.size) return Absent(id);
    const Item& item = found->item;
    if (item.file == 0) {
      if (BlobId::Of(found->bytes) != id) return DropDamaged(parts_, id, item);
      return ReaderOf(std::move(found->bytes));
    }
    Result<Fd> file = parts_.files.Open(item);
    if (file) {
      return CheckedReader(id, disk::SourceOf(*std::move(file)),
                           [this, id, item] { return DropDamaged(parts_, id, item); });
    }
    if (file.error().code == Code::kNotFound) return DropDamaged(parts_, id, item);
    return std::unexpected(file.error());
  }

  Result<std::string> ReadWhole(const BlobId& id, Look look) {
    MUSTER_ASSIGN(const auto reader, Open(id, look));
    return reader->Read(0, id.size);
  }

  Parts parts_;
};

Result<std::unique_ptr<Index>> OpenIndex(const fs::path& directory) {
  const fs::path file = directory / "index.db";
  // With no index, nothing would ever evict the files that an earlier one left.
  if (std::error_code error; !fs::exists(file, error) && !error) {
    fs::remove_all(directory / "files", error);
  }
  MUSTER_TRY(MakeDirectories(directory));
  MUSTER_TRY(SyncPath(fs::absolute(directory).parent_path()));
  return Index::Open(file);
}

// Jobs that need no files should not wait for somebody to deal with it.
Result<> SetAside(const fs::path& directory) {
  const fs::path aside = fmt::format("{}-damaged-{:08x}", directory.string(), RandomNumber() >> 32);
  if (std::rename(directory.c_str(), aside.c_str()) != 0) {
    return FailErrno("set aside the damaged blob store " + directory.string());
  }
  Warn(
      "the index of the blob store is damaged, so it starts empty and builds will upload again; "
      "delete {} to get its space back",
      aside.string());
  return {};
}

}  // namespace

Result<std::unique_ptr<Cache>> OpenDiskCache(const fs::path& directory, std::int64_t capacity,
                                             DiskSurroundings surroundings) {
  Result<std::unique_ptr<Index>> index = OpenIndex(directory);
  if (!index && index.error().code == Code::kDamaged) {
    MUSTER_TRY(SetAside(directory));
    index = OpenIndex(directory);
  }
  if (!index) return std::unexpected(index.error());
  auto cache =
      std::make_unique<DiskCache>(directory, capacity, std::move(surroundings), *std::move(index));
  MUSTER_TRY(cache->Recover());
  return cache;
}

}  // namespace muster::blobs
