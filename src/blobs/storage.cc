#include "blobs/storage.h"

#include "blobs/bucket/bucket_logs.h"
#include "blobs/bucket/directory_bucket.h"
#include "blobs/disk/disk_cache.h"
#include "blobs/disk/disk_inventory.h"
#include "blobs/disk/disk_store.h"
#include "blobs/pairing.h"
#include "blobs/s3/s3_bucket.h"
#include "blobs/shared/shared_cache.h"
#include "blobs/shared/shared_inventory.h"
#include "store/catalog.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;

// Null for a directory that is one server's own.
Result<std::shared_ptr<Bucket>> BucketOf(const StorageOptions& options, store::Catalog& catalog) {
  if (s3::IsUrl(options.place)) return s3::OpenBucket(options.place, {.stop = options.stop});
  if (catalog.membership() == nullptr) return nullptr;
  return DirectoryBucket(options.place);
}

}  // namespace

Result<Storage> OpenStorage(const StorageOptions& options, store::Catalog& catalog) {
  MUSTER_ASSIGN(const std::shared_ptr<Bucket> bucket, BucketOf(options, catalog));
  MUSTER_TRY(Pair(catalog, bucket.get()));
  if (!bucket) {
    const fs::path directory = options.place;
    Storage storage{.spools = directory / "spool"};
    MUSTER_ASSIGN(storage.logs, OpenDiskStore(directory));
    MUSTER_ASSIGN(storage.cache, OpenDiskCache(directory / "cache", options.capacity));
    return storage;
  }
  Storage storage{.logs = LogsIn(bucket), .spools = options.home / "spool"};
  MUSTER_ASSIGN(auto copies, OpenDiskCache(options.home / "read-cache",
                                           std::min(options.read_cache_bytes, options.capacity)));
  MUSTER_ASSIGN(storage.cache,
                OpenSharedCache(catalog.pool(), bucket, std::move(copies), options.capacity));
  return storage;
}

Result<std::unique_ptr<Contents>> OpenContents(const StorageOptions& options,
                                               store::Catalog& catalog) {
  MUSTER_ASSIGN(const std::shared_ptr<Bucket> bucket, BucketOf(options, catalog));
  MUSTER_TRY(CheckPairing(catalog, bucket.get()));
  if (bucket) return ContentsOf(LogsIn(bucket), InventoryOfShared(catalog.pool(), bucket));
  // Logs have the same names in both kinds of directory.
  return ContentsOf(LogsIn(DirectoryBucket(options.place)),
                    InventoryOfDisk(fs::path(options.place) / "cache"));
}

}  // namespace muster::blobs
