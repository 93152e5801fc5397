#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "blobs/blob_id.h"

namespace muster::blobs {

// The files of builds and of commands, by content, and the results of actions, by key. It keeps to
// a size by evicting what has gone unused for longest, but never what live tasks need.
//
// Any thread may call anything. Whatever is stored has been checked against its id, and is durable
// when the call returns. To find or read something counts as a use. A blob that is not there is
// kNotFound, and one for which there is no room now kExhausted. One that does not match its id is
// kInvalid, and so is one that is bigger than the capacity, since no wait would help it.
class Cache {
 public:
  // What is dropped before it is committed leaves nothing behind.
  class Writer {
   public:
    virtual ~Writer() = default;
    virtual Result<> Append(std::string_view bytes) = 0;
    virtual Result<> Commit() = 0;
  };
  // It goes on working if its blob is evicted.
  class Reader {
   public:
    virtual ~Reader() = default;
    // Returns fewer than `size` bytes only at the end.
    virtual Result<std::string> Read(std::int64_t offset, std::size_t size) = 0;
  };
  struct Blob {
    BlobId id;
    std::string_view bytes;
  };
  // Calls `keep` with every blob that live tasks need. It is asked before each round of eviction,
  // and may call Peek. Nothing that is used after a round has begun is evicted in that round.
  // It runs within a call that stores something, so it must not wait for a thread that stores.
  using Keeper = std::function<Result<>(const std::function<void(const BlobId&)>& keep)>;

  virtual ~Cache() = default;

  [[nodiscard]] virtual std::int64_t capacity() const = 0;
  // Nothing is evicted while it has no keeper. It returns once the former one is out of use.
  virtual void SetKeeper(Keeper keeper) = 0;

  virtual Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids) = 0;
  // One answer for each.
  virtual std::vector<Result<>> Put(std::span<const Blob> blobs) = 0;
  virtual Result<std::string> Get(const BlobId& id) = 0;
  // As Get, but it is no use.
  virtual Result<std::string> Peek(const BlobId& id) = 0;
  // For blobs of any size, in flat memory.
  virtual Result<std::unique_ptr<Writer>> OpenWriter(const BlobId& id) = 0;
  virtual Result<std::unique_ptr<Reader>> OpenReader(const BlobId& id) = 0;

  virtual Result<> PutEntry(const std::string& key, std::string_view value) = 0;
  virtual Result<std::optional<std::string>> GetEntry(const std::string& key) = 0;
};

}  // namespace muster::blobs
