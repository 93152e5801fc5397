#pragma once

#include <atomic>
#include <random>

#include <gmock/gmock.h>

#include "base/limits.h"
#include "blobs/disk/disk_cache.h"
#include "support/scratch.h"

namespace muster::blobs {

// On either side of the size at which a blob gets a file.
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
  void Open(std::int64_t capacity = kGiB, Duration rest = {}) {
    cache_.reset();
    const auto spare_bytes = [this] { return disk_size_ - BytesIn("files"); };
    cache_ =
        OpenDiskCache(directory_, capacity, {.spare_bytes = spare_bytes, .rest = rest}).value();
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

  Scratch scratch_;
  const std::filesystem::path directory_ = scratch_ / "cache";
  std::int64_t disk_size_ = kMaxQuantity;  // Only files take up this one.
  std::vector<BlobId> pinned_;
  std::atomic<int> rounds_ = 0;
  std::atomic<unsigned> seed_ = 0;
  std::unique_ptr<Cache> cache_;
};

// For what must hold of blobs in the index and of those in files.
class EitherSize : public CacheTest, public testing::WithParamInterface<std::size_t> {
 protected:
  // Room for that many, and for half of another.
  static std::int64_t RoomFor(std::size_t count) {
    return static_cast<std::int64_t>((count * GetParam()) + (GetParam() / 2));
  }
};

}  // namespace muster::blobs
