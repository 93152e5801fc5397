#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/ids.h"
#include "base/result.h"

namespace muster::blobs {

// What a task printed. Jobs share none, and an expired job never returns, so any server may remove
// that job's at any time.
struct LogId {
  std::string partition;
  JobId job{};
  std::string digest;  // As digest.h has it.

  // A relative path. There are 256 directories, so that none grows huge.
  [[nodiscard]] std::string Key() const {
    return fmt::format("{}/{}-{}-{}", digest.substr(0, 2), digest, Number(job), partition);
  }
};

// Logs. Any thread may call anything.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // Makes the file's contents durable as that log, and removes the file. One that is already there
  // is replaced unless it is sound.
  virtual Result<> Adopt(const std::filesystem::path& file, const LogId& id) = 0;
  virtual Result<std::uint64_t> Size(const LogId& id) = 0;
  // Returns fewer than `size` bytes only at the end.
  virtual Result<std::string> Read(const LogId& id, std::uint64_t offset, std::size_t size) = 0;
  // It is no error if there is no such log.
  virtual Result<> Remove(const LogId& id) = 0;
  // Where it is kept, for messages.
  [[nodiscard]] virtual std::string PlaceOf(const LogId& id) const = 0;
};

}  // namespace muster::blobs
