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

  Result<> Adopt(const fs::path& file, const LogId& id) override {
    const fs::path path = PathOf(id);
    if (DigestOfFile(path) == id.digest) {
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

  Result<std::uint64_t> Size(const LogId& id) override {
    MUSTER_ASSIGN(const Fd file, OpenFile(PathOf(id), O_RDONLY));
    return FileSize(file);
  }

  Result<std::string> Read(const LogId& id, std::uint64_t offset, std::size_t size) override {
    MUSTER_ASSIGN(const Fd file, OpenFile(PathOf(id), O_RDONLY));
    return ReadAt(file, offset, size);
  }

  Result<> Remove(const LogId& id) override {
    const fs::path path = PathOf(id);
    if (::unlink(path.c_str()) == 0 || errno == ENOENT) return {};
    return FailErrno("remove " + path.string());
  }

  [[nodiscard]] std::string PlaceOf(const LogId& id) const override { return PathOf(id).string(); }

 private:
  [[nodiscard]] fs::path PathOf(const LogId& id) const {
    MUSTER_CHECK(IsDigest(id.digest));
    return directory_ / id.Key();
  }

  const fs::path directory_;
};

}  // namespace

Result<std::unique_ptr<BlobStore>> OpenDiskStore(const fs::path& directory) {
  MUSTER_TRY(MakeDirectories(directory));
  return std::make_unique<DiskStore>(directory);
}

}  // namespace muster::blobs
