#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/result.h"

namespace muster::blobs {

// Bytes by their digest, as digest.h has it. Any thread may call anything.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // Makes the file's contents durable under their digest, and removes the file. A blob that is
  // already there is replaced unless it is sound.
  virtual Result<> Adopt(const std::filesystem::path& file, const std::string& digest) = 0;
  virtual Result<std::uint64_t> Size(const std::string& digest) = 0;
  // Returns fewer than `size` bytes only at the end.
  virtual Result<std::string> Read(const std::string& digest, std::uint64_t offset,
                                   std::size_t size) = 0;
  // It is no error if there is no such blob.
  virtual Result<> Remove(const std::string& digest) = 0;
  // Where it is kept, for messages.
  [[nodiscard]] virtual std::string PlaceOf(const std::string& digest) const = 0;
};

}  // namespace muster::blobs
