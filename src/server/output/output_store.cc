#include "server/output/output_store.h"

#include <fcntl.h>

#include <cstdlib>

#include "base/disk_space.h"
#include "base/file.h"
#include "base/limits.h"
#include "blobs/digest.h"
#include "store/loading.h"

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
  MUSTER_TRY(blobs_.Adopt(PathOf(id), LogOf(id, digest)));
  return digest;
}

Error OutputStore::Damaged(const OutputId& id, const std::string& digest,
                           std::string_view finding) {
  return {.code = Code::kDamaged,
          .message = fmt::format("the output of job {} is damaged: {} {}. Restore that file from a "
                                 "backup, or run the command again",
                                 Number(id.job), blobs_.PlaceOf(LogOf(id, digest)), finding)};
}

template <typename T>
Result<T> OutputStore::DamagedIfMissing(Result<T> result, const OutputId& id,
                                        const std::string& digest) {
  if (!IsMissing(result)) return result;
  MUSTER_ASSIGN(const std::optional<store::JobRow> job, store_.FindJob(id.job));
  if (!job) return store::NoSuchJob(id.job);  // It has just expired.
  return std::unexpected(Damaged(id, digest, "is missing"));
}

Result<std::uint64_t> OutputStore::Size(const OutputId& id, const std::string& digest) {
  if (!digest.empty()) return DamagedIfMissing(blobs_.Size(LogOf(id, digest)), id, digest);
  const Result<Fd> file = OpenFile(PathOf(id), O_RDONLY);
  if (!IsMissing(file)) return file ? FileSize(*file) : std::unexpected(file.error());
  MUSTER_ASSIGN(const std::optional<std::string> sealed, store_.FindOutput(id));
  const Result<std::uint64_t> size = sealed ? blobs_.Size(LogOf(id, *sealed)) : 0;
  return IsMissing(size) ? 0 : size;  // A power cut took the spool before it was adopted.
}

Result<std::string> OutputStore::Read(const OutputId& id, const std::string& digest,
                                      std::uint64_t offset, std::size_t size) {
  if (!digest.empty())
    return DamagedIfMissing(blobs_.Read(LogOf(id, digest), offset, size), id, digest);
  const Result<Fd> file = OpenFile(PathOf(id), O_RDONLY);
  if (!IsMissing(file)) return file ? ReadAt(*file, offset, size) : std::unexpected(file.error());
  MUSTER_ASSIGN(const std::optional<std::string> sealed, store_.FindOutput(id));
  return sealed ? blobs_.Read(LogOf(id, *sealed), offset, size) : "";
}

void OutputStore::RemoveSpools(const std::set<JobId>& jobs) {
  std::error_code ignored;
  for (fs::directory_iterator entry(spool_, ignored), end; entry != end; entry.increment(ignored)) {
    const JobId job{std::strtoull(entry->path().filename().c_str(), nullptr, 10)};
    if (jobs.contains(job)) fs::remove(entry->path(), ignored);
  }
}

}  // namespace muster::server
