#include "blobs/bucket/bucket_logs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/limits.h"

namespace muster::blobs {
namespace {

class BucketLogs final : public BlobStore {
 public:
  explicit BucketLogs(std::shared_ptr<Bucket> bucket) : bucket_(std::move(bucket)) {}

  // To find out whether one that is there is sound would cost as much as to replace it.
  Result<> Adopt(const std::filesystem::path& file, const LogId& id) override {
    MUSTER_ASSIGN(const Fd input, OpenFile(file, O_RDONLY));
    MUSTER_ASSIGN(const std::uint64_t size, FileSize(input));
    MUSTER_ASSIGN(const auto upload, bucket_->Begin(id.Key(), size));
    for (std::uint64_t offset = 0; offset < size; offset += kMiB) {
      MUSTER_ASSIGN(const std::string piece, ReadAt(input, offset, std::min(kMiB, size - offset)));
      MUSTER_TRY(upload->Append(piece));
    }
    MUSTER_TRY(upload->Finish());
    ::unlink(file.c_str());
    return {};
  }

  Result<std::uint64_t> Size(const LogId& id) override { return bucket_->Size(id.Key()); }

  Result<std::string> Read(const LogId& id, std::uint64_t offset, std::size_t size) override {
    return bucket_->Read(id.Key(), offset, size);
  }

  Result<> Remove(const LogId& id) override {
    const std::string key = id.Key();
    return bucket_->Remove({&key, 1});
  }

  [[nodiscard]] std::string PlaceOf(const LogId& id) const override {
    return bucket_->PlaceOf(id.Key());
  }

 private:
  const std::shared_ptr<Bucket> bucket_;
};

}  // namespace

std::unique_ptr<BlobStore> LogsIn(std::shared_ptr<Bucket> bucket) {
  return std::make_unique<BucketLogs>(std::move(bucket));
}

}  // namespace muster::blobs
