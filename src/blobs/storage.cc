#include "blobs/storage.h"

#include "blobs/disk/disk_cache.h"
#include "blobs/disk/disk_store.h"

namespace muster::blobs {

Result<Storage> OpenStorage(const StorageOptions& options, store::Catalog& /*catalog*/) {
  const std::filesystem::path directory = options.place;
  Storage storage{.spools = directory / "spool"};
  MUSTER_ASSIGN(storage.logs, OpenDiskStore(directory));
  MUSTER_ASSIGN(storage.cache, OpenDiskCache(directory / "cache", options.capacity));
  return storage;
}

}  // namespace muster::blobs
