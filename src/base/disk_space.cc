#include "base/disk_space.h"

#include <algorithm>

#include "base/limits.h"

namespace muster {

Result<> CheckDiskSpace(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path, error);
  // If the disk cannot be measured, the write itself will tell.
  if (error || space.available >= std::min<std::uintmax_t>(space.capacity / 8, 256 * kMiB))
    return {};
  return std::unexpected(DiskFull(path));
}

Error DiskFull(const std::filesystem::path& path) {
  return {.code = Code::kExhausted,
          .message = fmt::format("the server's disk is full at {}; free some space or shorten "
                                 "--keep. Work that was accepted is safe",
                                 path.string()),
          .retry_after = std::chrono::seconds(30)};
}

}  // namespace muster
