#include "blobs/disk/disk_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/file.h"
#include "blobs/digest.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;

class DiskStore final : public BlobStore {
 public:
  explicit DiskStore(fs::path directory) : directory_(std::move(directory)) {}

  Result<> Adopt(const fs::path& file, const std::string& digest) override {
    const fs::path path = PathOf(digest);
    if (DigestOfFile(path) == digest) {
      ::unlink(file.c_str());
    } else {
      // Contents first, so that no crash leaves a name with the wrong bytes behind it.
      MUSTER_TRY(SyncPath(file));
      if (::access(path.parent_path().c_str(), F_OK) != 0) {
        MUSTER_TRY(MakeDirectories(path.parent_path()));
        MUSTER_TRY(SyncPath(directory_));
      }
      if (std::rename(file.c_str(), path.c_str()) != 0) return FailErrno("store " + path.string());
    }
    return SyncPath(path.parent_path());
  }

  Result<std::uint64_t> Size(const std::string& digest) override {
    MUSTER_ASSIGN(const Fd file, OpenFile(PathOf(digest), O_RDONLY));
    return FileSize(file);
  }

  Result<std::string> Read(const std::string& digest, std::uint64_t offset,
                           std::size_t size) override {
    MUSTER_ASSIGN(const Fd file, OpenFile(PathOf(digest), O_RDONLY));
    return ReadAt(file, offset, size);
  }

  Result<> Remove(const std::string& digest) override {
    const fs::path path = PathOf(digest);
    if (::unlink(path.c_str()) == 0 || errno == ENOENT) return {};
    return FailErrno("remove " + path.string());
  }

  [[nodiscard]] std::string PlaceOf(const std::string& digest) const override {
    return PathOf(digest).string();
  }

 private:
  // Spread over 256 directories, so that none grows huge.
  [[nodiscard]] fs::path PathOf(const std::string& digest) const {
    MUSTER_CHECK(IsDigest(digest));
    return directory_ / digest.substr(0, 2) / digest;
  }

  const fs::path directory_;
};

}  // namespace

Result<std::unique_ptr<BlobStore>> OpenDiskStore(const fs::path& directory) {
  MUSTER_TRY(MakeDirectories(directory));
  return std::make_unique<DiskStore>(directory);
}

}  // namespace muster::blobs
