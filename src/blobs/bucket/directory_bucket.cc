#include "blobs/bucket/directory_bucket.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <vector>

#include "base/disk_space.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/random.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDrafts = "incoming";
// Objects this small may use the disk's reserve, so that ordinary tasks can still finish.
constexpr std::uint64_t kSmallBytes = 16 * kKiB;
constexpr std::size_t kObjectsInPage = 1000;

bool Exists(const fs::path& path) { return ::access(path.c_str(), F_OK) == 0; }

Result<> MakeDurably(const fs::path& directory) {
  if (Exists(directory)) return {};
  MUSTER_TRY(MakeDurably(directory.parent_path()));
  MUSTER_TRY(MakeDirectories(directory));
  return SyncPath(directory.parent_path());
}

// A file that vanishes under a writer is not an object that is missing.
Result<> AsWriteFailure(Result<> result) {
  if (!result && result.error().code == Code::kNotFound) result.error().code = Code::kUnavailable;
  return result;
}

class FileUpload final : public Bucket::Upload {
 public:
  FileUpload(fs::path draft, Fd file, fs::path target)
      : draft_(std::move(draft)), file_(std::move(file)), target_(std::move(target)) {}
  ~FileUpload() override { ::unlink(draft_.c_str()); }

  Result<> Append(std::string_view bytes) override {
    if (written_ + bytes.size() > kSmallBytes) {
      MUSTER_TRY(CheckDiskSpace(draft_.parent_path()));
    }
    MUSTER_TRY(WriteAt(file_, written_, bytes));
    written_ += bytes.size();
    return {};
  }

  Result<> Finish() override { return AsWriteFailure(Publish()); }

 private:
  Result<> Publish() {
    if (::fsync(file_.get()) != 0) return FailErrno("sync " + draft_.string());
    MUSTER_TRY(MakeDurably(target_.parent_path()));
    if (std::rename(draft_.c_str(), target_.c_str()) != 0)
      return FailErrno("store " + target_.string());
    return SyncPath(target_.parent_path());
  }

  const fs::path draft_;
  const Fd file_;
  const fs::path target_;
  std::uint64_t written_ = 0;
};

class Directory final : public Bucket {
 public:
  explicit Directory(fs::path root) : root_(std::move(root)), was_there_(Exists(root_ / kDrafts)) {}

  Result<std::unique_ptr<Upload>> Begin(const std::string& key, std::uint64_t /*size*/) override {
    MUSTER_TRY(CheckMounted());
    MUSTER_TRY(MakeDurably(root_ / kDrafts));
    was_there_ = true;
    fs::path draft = root_ / kDrafts / RandomToken();
    MUSTER_ASSIGN(Fd file, OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL));
    return std::make_unique<FileUpload>(std::move(draft), std::move(file), root_ / key);
  }

  Result<std::uint64_t> Size(const std::string& key) override {
    MUSTER_ASSIGN(const Fd file, Open(key));
    return FileSize(file);
  }

  Result<std::string> Read(const std::string& key, std::uint64_t offset,
                           std::size_t size) override {
    MUSTER_ASSIGN(const Fd file, Open(key));
    return ReadAt(file, offset, size);
  }

  Result<> Remove(std::span<const std::string> keys) override {
    for (const std::string& key : keys) {
      const fs::path path = root_ / key;
      if (::unlink(path.c_str()) != 0 && errno != ENOENT)
        return FailErrno("remove " + path.string());
    }
    return CheckMounted();
  }

  Result<> List(const std::string& directory, const Visitor& visit) override {
    std::vector<Object> page;
    std::error_code error;
    for (fs::directory_iterator file(root_ / directory, error), end; file != end;
         file.increment(error)) {
      struct stat status{};
      if (::stat(file->path().c_str(), &status) != 0) continue;
      page.push_back({.key = fs::path(directory) / file->path().filename(),
                      .written_at = WallTime(std::chrono::seconds(status.st_mtime))});
      if (page.size() < kObjectsInPage) continue;
      MUSTER_TRY(visit(std::exchange(page, {})));
    }
    if (!error || error == std::errc::no_such_file_or_directory) return visit(page);
    return Fail(Code::kUnavailable, "cannot list {}: {}", PlaceOf(directory), error.message());
  }

  Result<> DropUploadsBefore(WallTime time) override {
    return List(kDrafts, [&](std::span<const Object> drafts) {
      std::vector<std::string> old;
      for (const Object& draft : drafts) {
        if (draft.written_at < time) old.push_back(draft.key);
      }
      return Remove(old);
    });
  }

  [[nodiscard]] std::string PlaceOf(const std::string& key) const override {
    return key.empty() ? root_ : root_ / key;
  }

 private:
  // Or else every object would seem lost, and new ones would go where no other server looks.
  [[nodiscard]] Result<> CheckMounted() const {
    if (!was_there_ || Exists(root_ / kDrafts)) return {};
    return Fail(Code::kUnavailable, "{} is gone; is the shared directory still mounted?",
                PlaceOf(kDrafts));
  }

  [[nodiscard]] Result<Fd> Open(const std::string& key) const {
    Result<Fd> file = OpenFile(root_ / key, O_RDONLY);
    if (!file) {
      MUSTER_TRY(CheckMounted());
    }
    return file;
  }

  const fs::path root_;
  std::atomic<bool> was_there_;
};

}  // namespace

std::unique_ptr<Bucket> DirectoryBucket(const fs::path& root) {
  return std::make_unique<Directory>(fs::absolute(root));
}

}  // namespace muster::blobs
