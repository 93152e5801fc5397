#include "blobs/shared/objects.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "base/limits.h"
#include "base/log.h"

namespace muster::blobs::shared {
namespace {

// Each is mostly a wait for the answer.
constexpr std::size_t kUploadsAtOnce = 16;
constexpr std::int64_t kFetchBytes = 4 * kMiB;

class Download {
 public:
  Download(Bucket& bucket, Item item, std::function<void()> before_fetch)
      : bucket_(bucket), item_(std::move(item)), before_fetch_(std::move(before_fetch)) {}

  Result<std::string> operator()(std::int64_t offset, std::size_t size) {
    std::string piece;
    while (piece.size() < size) {
      const std::int64_t next = offset + std::ssize(piece);
      if (next < start_ || next >= start_ + std::ssize(fetched_)) {
        MUSTER_TRY(Fetch(next));
        if (fetched_.empty()) break;
      }
      piece.append(fetched_, next - start_, size - piece.size());
    }
    return piece;
  }

 private:
  Result<> Fetch(std::int64_t offset) {
    if (before_fetch_ && offset > 0) before_fetch_();
    Result<std::string> bytes =
        bucket_.Read(ObjectOf(item_), offset, std::min(kFetchBytes, item_.size - offset));
    if (!bytes && bytes.error().code != Code::kNotFound) return std::unexpected(bytes.error());
    fetched_ = std::move(bytes).value_or("");
    start_ = offset;
    return {};
  }

  Bucket& bucket_;
  Item item_;
  std::function<void()> before_fetch_;
  std::int64_t start_ = 0;
  std::string fetched_;
};

}  // namespace

std::string ShelfNumbered(unsigned number) { return fmt::format("objects/{:02x}", number); }

std::string ObjectOf(const Item& item) {
  return ShelfNumbered(static_cast<unsigned char>(item.key[0])) + "/" + item.FileName();
}

Result<> UploadObjects(Bucket& bucket, std::span<const Change> changes) {
  std::vector<const Change*> waiting;
  for (const Change& change : changes) {
    if (change.item.file != 0) waiting.push_back(&change);
  }
  std::mutex mutex;
  Result<> outcome;
  const auto upload = [&] {
    for (std::unique_lock lock(mutex); outcome && !waiting.empty();) {
      const Change& change = *waiting.back();
      waiting.pop_back();
      lock.unlock();
      Result<> put = bucket.Put(ObjectOf(change.item), change.bytes);
      lock.lock();
      if (!put) outcome = std::move(put);
    }
  };
  std::vector<std::jthread> helpers(std::clamp<std::size_t>(waiting.size(), 1, kUploadsAtOnce) - 1);
  for (std::jthread& helper : helpers) helper = std::jthread(upload);
  upload();
  helpers.clear();
  return outcome;
}

void RemoveDisplaced(Bucket& bucket, std::span<const Change> changes) {
  std::vector<std::string> keys;
  for (const Change& change : changes) {
    if (change.displaced.file != 0) keys.push_back(ObjectOf(change.displaced));
  }
  if (keys.empty()) return;
  if (const Result<> removed = bucket.Remove(keys); !removed)
    Warn("blobs that are no longer needed will be removed later: {}", removed.error().message);
}

Source SourceOf(Bucket& bucket, Item item, std::function<void()> before_fetch) {
  return Download(bucket, std::move(item), std::move(before_fetch));
}

Result<std::string> BytesOf(Bucket& bucket, Found found) {
  if (found.item.file == 0) return std::move(found.bytes);
  return SourceOf(bucket, found.item)(0, found.item.size);
}

}  // namespace muster::blobs::shared
