#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "blobs/blob_store.h"
#include "store/store.h"

namespace muster::server {

using store::OutputId;

// What tasks print. While an attempt runs, each stream grows in a spool file; at its end the file
// becomes a blob. The spool of an attempt whose worker was lost is kept as long as its job.
class OutputStore {
 public:
  OutputStore(store::Store& store, blobs::BlobStore& blobs, std::string partition,
              std::filesystem::path spool)
      : store_(store), blobs_(blobs), partition_(std::move(partition)), spool_(std::move(spool)) {}

  // Returns the stream's size. It writes nothing if that would leave a gap.
  Result<std::uint64_t> Append(const OutputId& id, std::uint64_t offset, std::string_view data);
  // `record_use` must have made the use durable when it returns. Returns the digest.
  Result<std::string> Seal(const OutputId& id,
                           const std::function<Result<>(const std::string& digest)>& record_use);

  // `digest` is the outcome's, if there is one. A stream can be sealed well before that.
  Result<std::uint64_t> Size(const OutputId& id, const std::string& digest);
  Result<std::string> Read(const OutputId& id, const std::string& digest, std::uint64_t offset,
                           std::size_t size);
  // The error for a blob that an outcome names. `finding` is such as "is missing".
  Error Damaged(const OutputId& id, const std::string& digest, std::string_view finding);

  // These two are for jobs that have expired.
  Result<> Remove(const store::BlobUse& use) {
    return blobs_.Remove(LogOf(use.output, use.digest));
  }
  void RemoveSpools(const std::set<JobId>& jobs);

 private:
  [[nodiscard]] std::filesystem::path PathOf(const OutputId& id) const;
  [[nodiscard]] blobs::LogId LogOf(const OutputId& id, const std::string& digest) const {
    return {.partition = partition_, .job = id.job, .digest = digest};
  }
  template <typename T>
  Result<T> DamagedIfMissing(Result<T> result, const OutputId& id, const std::string& digest);

  store::Store& store_;
  blobs::BlobStore& blobs_;
  const std::string partition_;
  const std::filesystem::path spool_;
};

}  // namespace muster::server
