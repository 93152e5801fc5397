#include "worker/staging/contents.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/limits.h"
#include "blobs/digest.h"
#include "client/text.h"

namespace muster::staging {
namespace {

constexpr std::int64_t kPieceBytes = 256 * kKiB;
constexpr std::int64_t kRangeBytes = 16 * kMiB;

}  // namespace

std::unexpected<Error> FailToMake(std::string_view path) {
  const int number = errno;
  return Fail(number == ENOSPC || number == EDQUOT ? Code::kExhausted : Code::kInternal,
              "cannot create '{}': {}", Printable(path), std::generic_category().message(number));
}

Result<Fd> CreateFile(const Fd& folder, const std::string& path, mode_t mode) {
  Fd file(::openat(folder.get(), path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return FailToMake(path);
  return file;
}

Result<Fd> OpenCopy(const FileCache::Copy& copy) {
  Fd file(::openat(copy.folder.get(), copy.name().c_str(),
                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    return FailErrno("open a cached file");
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size != copy.id.size || status.st_uid != ::geteuid()) {
    return Fd();
  }
  return file;
}

Result<bool> Matches(const Fd& file, const BlobId& id, const Fd& to, const Effort& effort) {
  blobs::Digester digester;
  for (std::int64_t at = 0; at < id.size;) {
    MUSTER_TRY(effort.Step());
    const Result<std::string> piece = ReadAt(file, at, std::min(kPieceBytes, id.size - at));
    if (!piece || piece->empty()) return false;
    digester.Add(*piece);
    if (to) {
      MUSTER_TRY(WriteAt(to, at, *piece));
    }
    at += std::ssize(*piece);
  }
  return digester.Finish() == id.hash;
}

Result<> CopyBytes(const Fd& from, std::int64_t size, const Fd& to, const Effort& effort) {
  for (std::int64_t at = 0; at < size;) {
    MUSTER_TRY(effort.Step());
    off64_t in = at;
    off64_t out = at;
    ssize_t count =
        ::copy_file_range(from.get(), &in, to.get(), &out, std::min(kRangeBytes, size - at), 0);
    // Not every file system can, and if the fault is another, this finds it too.
    if (count <= 0) {
      MUSTER_ASSIGN(const std::string piece, ReadAt(from, at, std::min(kPieceBytes, size - at)));
      if (piece.empty()) return Fail(Code::kInternal, "a file shrank while it was copied");
      MUSTER_TRY(WriteAt(to, at, piece));
      count = std::ssize(piece);
    }
    at += count;
  }
  return {};
}

}  // namespace muster::staging
