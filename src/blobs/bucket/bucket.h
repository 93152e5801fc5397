#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace muster::blobs {

// Objects by key, in a place that several servers reach. A key is a relative path. Any thread may
// call anything. kNotFound means only that the object is not there.
class Bucket {
 public:
  // In flat memory. One that is dropped before it is finished leaves nothing behind.
  class Upload {
   public:
    virtual ~Upload() = default;
    virtual Result<> Append(std::string_view bytes) = 0;
    // The object appears whole and durable, in the place of any other with its key.
    virtual Result<> Finish() = 0;
  };
  struct Object {
    std::string key;
    WallTime written_at;
  };
  using Visitor = std::function<Result<>(std::span<const Object> some)>;

  virtual ~Bucket() = default;

  // `size` is that of all that will be appended.
  virtual Result<std::unique_ptr<Upload>> Begin(const std::string& key, std::uint64_t size) = 0;
  virtual Result<std::uint64_t> Size(const std::string& key) = 0;
  // Returns fewer than `size` bytes only at the end.
  virtual Result<std::string> Read(const std::string& key, std::uint64_t offset,
                                   std::size_t size) = 0;
  // It is no error if some are not there.
  virtual Result<> Remove(std::span<const std::string> keys) = 0;
  // Of a directory that has no others in it. The visitor may remove what it is shown.
  virtual Result<> List(const std::string& directory, const Visitor& visit) = 0;
  // Of those that crashes have left unfinished.
  virtual Result<> DropUploadsBefore(WallTime time) = 0;
  // For messages. That of "" names the bucket.
  [[nodiscard]] virtual std::string PlaceOf(const std::string& key) const = 0;

  Result<> Put(const std::string& key, std::string_view bytes) {
    MUSTER_ASSIGN(const std::unique_ptr<Upload> upload, Begin(key, bytes.size()));
    MUSTER_TRY(upload->Append(bytes));
    return upload->Finish();
  }
};

}  // namespace muster::blobs
