#pragma once

#include <map>
#include <mutex>

#include "base/limits.h"
#include "worker/transfer/remote.h"

namespace muster::transfer {

// A server's store in a map, which holds its callers to the server's rules.
class FakeRemote : public Remote {
 public:
  std::map<BlobId, std::string> blobs;
  std::map<std::string, int> calls;  // By method.
  std::int64_t capacity = 0;

  BlobId Put(const std::string& bytes) {
    const std::scoped_lock lock(mutex_);
    return blobs.insert_or_assign(BlobId::Of(bytes), bytes).first->first;
  }

  Result<std::int64_t> Capacity(const std::stop_token&) override { return capacity; }

  Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids,
                                          const std::stop_token&) override {
    Count("FindMissing");
    std::vector<BlobId> missing;
    for (const BlobId& id : ids) {
      if (!Get(id)) missing.push_back(id);
    }
    return missing;
  }

  Result<> PutBatch(std::vector<Source> batch, const std::stop_token&) override {
    Count("PutBatch");
    std::int64_t total = 0;
    for (const Source& source : batch) {
      MUSTER_CHECK(Put(source.bytes) == source.id);
      total += source.id.size;
    }
    MUSTER_CHECK(total <= kMaxBatchBytes);
    return {};
  }

  Result<std::vector<std::string>> GetBatch(std::span<const BlobId> ids,
                                            const std::stop_token&) override {
    Count("GetBatch");
    std::vector<std::string> contents;
    std::int64_t total = 0;
    for (const BlobId& id : ids) {
      MUSTER_ASSIGN(contents.emplace_back(), Get(id));
      total += id.size;
    }
    MUSTER_CHECK(total <= kMaxBatchBytes);
    return contents;
  }

  Result<> Write(const BlobId& id, const NextPiece& next, const std::stop_token&) override {
    Count("Write");
    std::string bytes;
    while (std::ssize(bytes) < id.size) {
      MUSTER_ASSIGN(const std::string piece, next());
      bytes += piece;
    }
    MUSTER_CHECK(Put(bytes) == id);
    return {};
  }

  Result<> Read(const BlobId& id, const TakePiece& take, const std::stop_token&) override {
    Count("Read");
    MUSTER_ASSIGN(const std::string bytes, Get(id));
    for (std::size_t offset = 0; offset < bytes.size(); offset += 100 * kKiB) {
      MUSTER_TRY(take(std::string_view(bytes).substr(offset, 100 * kKiB)));
    }
    return {};
  }

 private:
  void Count(const std::string& method) {
    const std::scoped_lock lock(mutex_);
    ++calls[method];
  }

  Result<std::string> Get(const BlobId& id) {
    const std::scoped_lock lock(mutex_);
    if (id.IsEmptyBlob()) return "";
    if (const auto found = blobs.find(id); found != blobs.end()) return found->second;
    return Fail(Code::kNotFound, "the server does not have the blob {}", id.ToString());
  }

  std::mutex mutex_;
};

}  // namespace muster::transfer
