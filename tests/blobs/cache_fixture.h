#pragma once

#include <atomic>
#include <random>

#include <gmock/gmock.h>

#include "base/limits.h"
#include "base/random.h"
#include "blobs/backing.h"
#include "blobs/disk/disk_cache.h"
#include "blobs/item.h"
#include "blobs/shared/shared_cache.h"
#include "support/scratch.h"

namespace muster::blobs {

// The first is in a row in every cache, the second only on disk, and the third has a file in all.
constexpr std::size_t kTiny = 4000;
constexpr std::size_t kSmall = 10'000;
constexpr std::size_t kLarge = 200'000;

inline std::string Bytes(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

template <typename T>
std::optional<Code> CodeOf(const Result<T>& result) {
  return result ? std::nullopt : std::optional(result.error().code);
}

class CacheTest : public testing::Test {
 protected:
  explicit CacheTest(Backing backing = {}) {
    if (backing.place == Backing::Place::kDisk) return;
    catalog_ = NewStore(backing, scratch_.path());
    bucket_ = BucketAt(NewPlace(backing, scratch_.path()));
  }

  // As one more server has it, with no copies yet.
  std::unique_ptr<Cache> OpenShared(std::int64_t capacity, const shared::Policy& policy) {
    copies_ = scratch_ / RandomToken();
    auto copies = OpenDiskCache(copies_, copies_capacity_).value();
    return OpenSharedCache(catalog_->pool(), bucket_, std::move(copies), capacity, policy).value();
  }

  void Open(std::int64_t capacity = kGiB, Duration rest = {}) {
    cache_.reset();
    const auto spare_bytes = [this] { return disk_size_ - BytesIn("files"); };
    policy_.rest = rest;
    cache_ = bucket_
                 ? OpenShared(capacity, policy_)
                 : OpenDiskCache(directory_, capacity, {.spare_bytes = spare_bytes, .rest = rest})
                       .value();
    cache_->SetKeeper([this](const auto& keep) {
      ++rounds_;
      for (const BlobId& id : pinned_) keep(id);
      return Result<>();
    });
  }

  Result<> TryPut(const std::string& bytes) {
    const Cache::Blob blob{.id = BlobId::Of(bytes), .bytes = bytes};
    return cache_->Put({&blob, 1}).front();
  }
  // Each is different.
  BlobId PutNew(std::size_t size) {
    const std::string bytes = Bytes(size, ++seed_);
    const Result<> put = TryPut(bytes);
    EXPECT_TRUE(put) << put.error().message;
    return BlobId::Of(bytes);
  }
  std::vector<BlobId> PutMany(std::size_t count, std::size_t size) {
    std::vector<BlobId> ids(count);
    for (BlobId& id : ids) id = PutNew(size);
    return ids;
  }
  // It is no use of them. One character for each: x if it is held, else a dot.
  std::string Held(const std::vector<BlobId>& ids) {
    std::string marks;
    for (const BlobId& id : ids) marks += cache_->Peek(id) ? 'x' : '.';
    return marks;
  }

  [[nodiscard]] std::vector<std::filesystem::path> FilesIn(const std::string& folder) const {
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory_ / folder)) {
      if (entry.is_regular_file()) files.push_back(entry.path());
    }
    return files;
  }
  [[nodiscard]] std::int64_t BytesIn(const std::string& folder) const {
    std::int64_t total = 0;
    for (const std::filesystem::path& file : FilesIn(folder)) {
      std::error_code gone;
      const auto size = static_cast<std::int64_t>(std::filesystem::file_size(file, gone));
      if (!gone) total += size;
    }
    return total;
  }

  // Of every kind: those of blobs that are held, and those on their way in or out.
  [[nodiscard]] std::size_t CountFiles() const {
    if (bucket_) return ObjectsIn(*bucket_).size();
    return FilesIn("limbo").size() + FilesIn("files").size();
  }

  Scratch scratch_;
  const std::filesystem::path directory_ = scratch_ / "cache";
  std::int64_t disk_size_ = kMaxQuantity;  // Only files take up this one.
  // These five are for a shared cache.
  std::unique_ptr<store::Catalog> catalog_;
  std::shared_ptr<Bucket> bucket_;
  shared::Policy policy_{.grace = {}};
  std::filesystem::path copies_;
  std::int64_t copies_capacity_ = kGiB;

  std::vector<BlobId> pinned_;
  std::atomic<int> rounds_ = 0;
  std::atomic<unsigned> seed_ = 0;
  std::unique_ptr<Cache> cache_;
};

// For what must hold on several backings.
class EachBacking : public CacheTest, public testing::WithParamInterface<Backing> {
 protected:
  EachBacking() : CacheTest(GetParam()) {}
};

// The same, of blobs in the index and of those in files.
class EitherSize : public CacheTest,
                   public testing::WithParamInterface<std::tuple<Backing, std::size_t>> {
 public:
  static auto Cases() {
    return testing::Combine(testing::ValuesIn(AllBackings()), testing::Values(kTiny, kLarge));
  }
  static std::string NameOf(const testing::TestParamInfo<ParamType>& info) {
    const auto& [backing, size] = info.param;
    return (size == kTiny ? "TinyIn" : "LargeIn") + backing.Name();
  }

 protected:
  EitherSize() : CacheTest(std::get<Backing>(GetParam())) {}

  static std::size_t BlobSize() { return std::get<std::size_t>(GetParam()); }
  // Room for that many, and for half of another.
  static std::int64_t RoomFor(std::int64_t count) {
    const std::int64_t charge = BlobSize() == kTiny ? kTiny + kRowBytes : kLarge;
    return (count * charge) + (charge / 2);
  }
};

}  // namespace muster::blobs
