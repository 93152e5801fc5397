#pragma once

#include <filesystem>

#include "base/result.h"

namespace muster {

// kExhausted once the disk that holds `path` is down to its reserve: an eighth of its size, and at
// most 256 MiB. New work is refused from then on, so that work in flight can still be recorded.
Result<> CheckDiskSpace(const std::filesystem::path& path);

Error DiskFull(const std::filesystem::path& path);

}  // namespace muster
