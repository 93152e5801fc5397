#include "blobs/shared/janitor.h"

#include "base/log.h"
#include "base/random.h"
#include "blobs/shared/objects.h"

namespace muster::blobs::shared {
namespace {

constexpr Duration kBetweenShelves = std::chrono::minutes(5);

void TidyUntil(const std::stop_token& stop, Bucket& bucket, Index& index) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  // So that servers, and the runs of one that often restarts, take different shelves.
  for (auto shelf = static_cast<unsigned>(RandomNumber());; ++shelf) {
    std::condition_variable_any().wait_for(lock, stop, kBetweenShelves, [] { return false; });
    if (stop.stop_requested()) return;
    Result<> tidied = RemoveStrays(bucket, index, shelf % kShelves, WallNow());
    if (tidied) tidied = bucket.DropUploadsBefore(WallNow() - kAgeOfStray);
    if (!tidied) Warn("cannot clear away what crashes have left: {}", tidied.error().message);
  }
}

}  // namespace

Result<> RemoveStrays(Bucket& bucket, Index& index, unsigned shelf, WallTime now) {
  const std::string directory = ShelfNumbered(shelf);
  return bucket.List(directory, [&](std::span<const Bucket::Object> objects) -> Result<> {
    std::vector<Item> old;
    for (const auto& [key, written_at] : objects) {
      std::optional<Item> item = ItemNamed(std::string_view(key).substr(directory.size() + 1));
      if (item && written_at < now - kAgeOfStray) old.push_back(*std::move(item));
    }
    MUSTER_ASSIGN(const RowsByKey rows, index.Lookup(old));
    std::vector<std::string> strays;
    for (const Item& item : old) {
      const auto row = rows.find(item.key);
      if (row == rows.end() || row->second.item.file != item.file) strays.push_back(ObjectOf(item));
    }
    return bucket.Remove(strays);
  });
}

std::jthread StartJanitor(Bucket& bucket, Index& index) {
  return std::jthread(TidyUntil, std::ref(bucket), std::ref(index));
}

}  // namespace muster::blobs::shared
