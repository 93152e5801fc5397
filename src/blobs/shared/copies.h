#pragma once

#include <memory>

#include "blobs/cache.h"

namespace muster::blobs::shared {

// This server's copies of the objects that it has lately written or read. A copy that cannot be
// made is done without.
class Copies {
 public:
  // Of a blob whose bytes pass by in order.
  class Draft {
   public:
    explicit Draft(std::unique_ptr<Cache::Writer> writer) : writer_(std::move(writer)) {}
    void Append(std::string_view bytes);
    void Commit();

   private:
    std::unique_ptr<Cache::Writer> writer_;  // Null once it has given up.
  };

  explicit Copies(std::unique_ptr<Cache> cache);

  void Add(std::span<const Cache::Blob> blobs);
  Draft Begin(const BlobId& id);
  // From its copy; or else from `original`, and then to read all of it in order makes a copy.
  std::unique_ptr<Cache::Reader> Open(const BlobId& id, std::unique_ptr<Cache::Reader> original);

 private:
  // One blob should not push out all the others.
  [[nodiscard]] bool IsWanted(const BlobId& id) const { return id.size <= cache_->capacity() / 2; }

  const std::unique_ptr<Cache> cache_;
};

}  // namespace muster::blobs::shared
