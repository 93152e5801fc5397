#include "server/output/output_store.h"

#include <fcntl.h>

#include <cstdlib>
#include <mutex>

#include "base/disk_space.h"
#include "base/file.h"
#include "base/limits.h"

namespace muster::server {
namespace {

namespace fs = std::filesystem;

// Output this small may use the disk's reserve, so that ordinary tasks can still finish.
constexpr std::uint64_t kSmallOutputBytes = 16 * kKiB;

bool IsMissing(const auto& result) { return !result && result.error().code == Code::kNotFound; }

}  // namespace

fs::path OutputStore::PathOf(const OutputId& id) const {
  return spool_ / fmt::format("{}-{}.{}", Number(id.job), Number(id.attempt),
                              id.is_stderr ? "stderr" : "stdout");
}

Result<std::uint64_t> OutputStore::Append(const OutputId& id, std::uint64_t offset,
                                          std::string_view data) {
  const Result<Fd> file = OpenFile(PathOf(id), O_WRONLY | (offset == 0 ? O_CREAT : 0));
  if (offset > 0 && IsMissing(file)) return 0;
  if (!file) return std::unexpected(file.error());
  MUSTER_ASSIGN(const std::uint64_t size, FileSize(*file));
  if (offset > size) return size;
  const std::uint64_t end = offset + data.size();
  if (end > kSmallOutputBytes) {
    MUSTER_TRY(CheckDiskSpace(spool_));
  }
  MUSTER_TRY(WriteAt(*file, offset, data));
  return std::max(size, end);
}

Result<std::string> OutputStore::Seal(
    const OutputId& id, const std::function<Result<>(const std::string&)>& record_use) {
  MUSTER_ASSIGN(std::string digest, blobs::DigestOfFile(PathOf(id)));
  MUSTER_TRY(record_use(digest));
  const std::shared_lock lock(removal_);
  MUSTER_TRY(blobs_.Adopt(PathOf(id), digest));
  return digest;
}

Result<std::uint64_t> OutputStore::Size(const OutputId& id, const std::string& digest) {
  if (!digest.empty()) return blobs_.Size(digest);
  const Result<Fd> file = OpenFile(PathOf(id), O_RDONLY);
  if (!IsMissing(file)) return file ? FileSize(*file) : std::unexpected(file.error());
  MUSTER_ASSIGN(const std::optional<std::string> sealed, store_.FindOutput(id));
  const Result<std::uint64_t> size = sealed ? blobs_.Size(*sealed) : 0;
  return IsMissing(size) ? 0 : size;  // A power cut took the spool before it was adopted.
}

Result<std::string> OutputStore::Read(const OutputId& id, const std::string& digest,
                                      std::uint64_t offset, std::size_t size) {
  if (!digest.empty()) return blobs_.Read(digest, offset, size);
  const Result<Fd> file = OpenFile(PathOf(id), O_RDONLY);
  if (!IsMissing(file)) return file ? ReadAt(*file, offset, size) : std::unexpected(file.error());
  MUSTER_ASSIGN(const std::optional<std::string> sealed, store_.FindOutput(id));
  return sealed ? blobs_.Read(*sealed, offset, size) : "";
}

Result<> OutputStore::RemoveUnless(const std::string& digest,
                                   const std::function<Result<bool>()>& is_used) {
  const std::scoped_lock lock(removal_);
  MUSTER_ASSIGN(const bool used, is_used());
  return used ? Result<>() : blobs_.Remove(digest);
}

void OutputStore::RemoveSpools(const std::set<JobId>& jobs) {
  std::error_code ignored;
  for (fs::directory_iterator entry(spool_, ignored), end; entry != end; entry.increment(ignored)) {
    const JobId job{std::strtoull(entry->path().filename().c_str(), nullptr, 10)};
    if (jobs.contains(job)) fs::remove(entry->path(), ignored);
  }
}

}  // namespace muster::server
