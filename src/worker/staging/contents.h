#pragma once

#include <sys/types.h>

#include <string>

#include "worker/staging/effort.h"
#include "worker/staging/file_cache.h"

// Making, reading and copying the files of the cache and of tasks.
namespace muster::staging {

// As FailErrno, for a file that the worker is making. It is never kNotFound, which means a blob.
std::unexpected<Error> FailToMake(std::string_view path);
Result<Fd> CreateFile(const Fd& folder, const std::string& path, mode_t mode);

// To read. It is closed if the copy is gone, or no longer the worker's own file of the right size.
Result<Fd> OpenCopy(const FileCache::Copy& copy);
// Whether the file holds that blob. It is written to `to` on the way, if that is open.
Result<bool> Matches(const Fd& file, const BlobId& id, const Fd& to, const Effort& effort);
// Unchecked, and within the kernel, which on some file systems shares the blocks.
Result<> CopyBytes(const Fd& from, std::int64_t size, const Fd& to, const Effort& effort);

}  // namespace muster::staging
