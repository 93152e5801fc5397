#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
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
  // Of the copies that the home keeps of a bucket's blobs.
  std::int64_t read_cache_bytes = std::int64_t{4} << 30;
  // Once it is requested, calls to S3 fail at once, also those under way.
  std::stop_token stop;
};

// The catalog must outlive it. The first call ties the store and the place to each other, by
// settings whose names begin with "blobs", and a later one that names another place is kConflict.
// So a copy of a store that is to have another place must leave out those settings, and the tables
// whose names begin with "cache_".
Result<Storage> OpenStorage(const StorageOptions& options, store::Catalog& catalog);

// A storage, for one thread that copies it. Servers may be running on it: this changes nothing, and
// counts as no use.
class Contents {
 public:
  using BlobVisitor = std::function<Result<>(const BlobId& id)>;
  using EntryVisitor = std::function<Result<>(const std::string& key, std::string_view value)>;

  virtual ~Contents() = default;

  // Only for reading.
  virtual BlobStore& logs() = 0;
  // These two come once to all that is there throughout, and end at the visitor's first error. It
  // may use the store and this. An entry that is damaged is left out.
  virtual Result<> VisitBlobs(const BlobVisitor& visit) = 0;
  virtual Result<> VisitEntries(const EntryVisitor& visit) = 0;
  // This and its reads are kNotFound if the blob has been evicted meanwhile. Whoever reads a
  // damaged one in order gets kDamaged, at the last piece or before.
  virtual Result<std::unique_ptr<Cache::Reader>> OpenBlob(const BlobId& id) = 0;
};

// Of the options, it uses only `place` and `stop`. The catalog must outlive it.
Result<std::unique_ptr<Contents>> OpenContents(const StorageOptions& options,
                                               store::Catalog& catalog);

}  // namespace muster::blobs
