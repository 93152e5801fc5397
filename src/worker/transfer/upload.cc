#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "base/limits.h"
#include "blobs/digest.h"
#include "worker/transfer/remote.h"

namespace muster::transfer {
namespace {

// Sending this much costs less than the round trip of asking whether it is needed.
constexpr std::int64_t kNotWorthAsking = 64 * kKiB;
constexpr std::size_t kIdsPerQuestion = 10'000;
constexpr std::int64_t kWriteBytes = 256 * kKiB;

// Yields a source's bytes, and fails rather than finish bytes that are not those of its id. A file
// that has only grown still has them.
class Pieces {
 public:
  Pieces(const Root& root, const Source& source) : root_(root), source_(source) {}

  Result<std::string> Next(std::int64_t most) {
    const std::int64_t size = std::min(most, source_.id.size - offset_);
    const std::int64_t offset = std::exchange(offset_, offset_ + size);
    if (source_.path.empty()) return source_.bytes.substr(offset, size);
    if (!file_) {
      Result<Fd> file = root_.Open(source_.path);
      if (!file && file.error().code == Code::kNotFound) return root_.FailAsChanged(source_.path);
      MUSTER_ASSIGN(file_, std::move(file));
    }
    Result<std::string> piece = ReadAt(file_, offset, size);
    if (!piece) return Fail(piece.error().code, "{}: {}", Show(), piece.error().message);
    digester_.Add(*piece);
    if (std::ssize(*piece) < size ||
        (offset_ == source_.id.size && digester_.Finish() != source_.id.hash)) {
      return root_.FailAsChanged(source_.path);
    }
    return piece;
  }

 private:
  [[nodiscard]] std::string Show() const { return root_.Show(source_.path); }

  const Root& root_;
  const Source& source_;
  Fd file_;
  std::int64_t offset_ = 0;
  blobs::Digester digester_;
};

Result<> StreamUp(Remote& remote, const Root& root, const Source& source, const Watch& watch) {
  Pieces pieces(root, source);
  const auto next = [&]() -> Result<std::string> {
    MUSTER_ASSIGN(std::string piece, pieces.Next(kWriteBytes));
    MUSTER_TRY(watch.Step(std::ssize(piece)));
    return piece;
  };
  return remote.Write(source.id, next, watch.stop);
}

Result<std::vector<std::size_t>> ChooseToSend(Remote& remote, std::span<const Source> sources,
                                              const Watch& watch) {
  std::int64_t total = 0;
  for (const Source& source : sources) total += source.id.size;
  if (total > kNotWorthAsking) return FindMissing(remote, sources, watch);
  std::vector<std::size_t> all(sources.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

Result<std::vector<std::size_t>> FindMissing(Remote& remote, std::span<const Source> sources,
                                             const Watch& watch) {
  std::vector<std::size_t> indexes;
  for (std::size_t first = 0; first < sources.size(); first += kIdsPerQuestion) {
    std::vector<BlobId> ids;
    for (std::size_t i = first; i < std::min(sources.size(), first + kIdsPerQuestion); ++i) {
      ids.push_back(sources[i].id);
    }
    MUSTER_ASSIGN(const std::vector<BlobId> answer, remote.FindMissing(ids, watch.stop));
    const absl::flat_hash_set<BlobId> missing(answer.begin(), answer.end());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (missing.contains(ids[i])) indexes.push_back(first + i);
    }
    MUSTER_TRY(watch.Step());
  }
  return indexes;
}

Result<> Upload(Remote& remote, const Root& root, std::span<const Source> sources,
                const Watch& watch) {
  MUSTER_ASSIGN(const std::vector<std::size_t> chosen, ChooseToSend(remote, sources, watch));
  std::vector<Source> batch;
  std::int64_t batch_bytes = 0;
  const auto flush = [&]() -> Result<> {
    if (batch.empty()) return {};
    MUSTER_TRY(remote.PutBatch(std::exchange(batch, {}), watch.stop));
    return watch.Step(std::exchange(batch_bytes, 0));
  };
  absl::flat_hash_set<BlobId> seen;
  for (const std::size_t index : chosen) {
    const Source& source = sources[index];
    if (source.id.size == 0 || !seen.insert(source.id).second) continue;
    if (source.id.size > kSmallBlobBytes) {
      MUSTER_TRY(StreamUp(remote, root, source, watch));
      continue;
    }
    if (batch.size() == kMaxBatchBlobs || batch_bytes + source.id.size > kMaxBatchBytes) {
      MUSTER_TRY(flush());
    }
    MUSTER_ASSIGN(std::string bytes, Pieces(root, source).Next(source.id.size));
    batch.push_back({.id = source.id, .bytes = std::move(bytes)});
    batch_bytes += source.id.size;
    MUSTER_TRY(watch.Step());
  }
  return flush();
}

}  // namespace muster::transfer
