#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "blobs/blob_store.h"
#include "blobs/cache.h"

namespace muster::store {
class Catalog;
}

namespace muster::blobs {

// All that a server keeps outside its store.
struct Storage {
  std::unique_ptr<BlobStore> logs;
  std::unique_ptr<Cache> cache;
  // For the output of running tasks, which `logs` adopts. No other server uses it.
  std::filesystem::path spools;
};

struct StorageOptions {
  std::string place;           // An absolute directory, or "s3://...".
  std::filesystem::path home;  // For what is this server's alone.
  std::int64_t capacity = 0;
};

// The catalog must outlive it.
Result<Storage> OpenStorage(const StorageOptions& options, store::Catalog& catalog);

}  // namespace muster::blobs
