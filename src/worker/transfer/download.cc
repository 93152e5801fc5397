#include "base/limits.h"
#include "blobs/digest.h"
#include "worker/transfer/remote.h"

namespace muster::transfer {
namespace {

std::unexpected<Error> FailAsDamaged(const BlobId& id) {
  return Fail(Code::kDamaged, "what the server sent as the blob {} does not match that digest",
              id.ToString());
}

Result<> StreamDown(Remote& remote, const BlobId& id, const Remote::TakePiece& take,
                    const Watch& watch) {
  blobs::Digester digester;
  std::int64_t size = 0;
  const auto check_and_take = [&](std::string_view piece) -> Result<> {
    size += std::ssize(piece);
    if (size > id.size) return FailAsDamaged(id);
    digester.Add(piece);
    MUSTER_TRY(take(piece));
    return watch.Step(std::ssize(piece));
  };
  if (!id.IsEmptyBlob()) {
    MUSTER_TRY(remote.Read(id, check_and_take, watch.stop));
  }
  if (size != id.size || digester.Finish() != id.hash) return FailAsDamaged(id);
  return {};
}

Result<std::string> StreamIntoMemory(Remote& remote, const BlobId& id, const Watch& watch) {
  if (id.size > kMaxRecordBytes) {
    return Fail(Code::kInvalid, "the blob {} is too large to read whole; the most is {} bytes",
                id.ToString(), kMaxRecordBytes);
  }
  std::string bytes;
  const auto append = [&](std::string_view piece) {
    bytes += piece;
    return Result<>();
  };
  MUSTER_TRY(StreamDown(remote, id, append, watch));
  return bytes;
}

Result<> DownloadBatch(Remote& remote, const std::vector<BlobId>& ids, const TakeBlob& take,
                       const Watch& watch) {
  if (ids.empty()) return {};
  MUSTER_ASSIGN(std::vector<std::string> contents, remote.GetBatch(ids, watch.stop));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (BlobId::Of(contents.at(i)) != ids[i]) return FailAsDamaged(ids[i]);
    MUSTER_TRY(take(ids[i], std::move(contents[i])));
    MUSTER_TRY(watch.Step(ids[i].size));
  }
  return {};
}

}  // namespace

Result<> Download(Remote& remote, std::span<const BlobId> ids, const TakeBlob& take,
                  const Watch& watch) {
  std::vector<BlobId> batch;
  std::int64_t batch_bytes = 0;
  for (const BlobId& id : ids) {
    if (id.IsEmptyBlob() || id.size > kSmallBlobBytes) {
      MUSTER_ASSIGN(std::string bytes, StreamIntoMemory(remote, id, watch));
      MUSTER_TRY(take(id, std::move(bytes)));
      continue;
    }
    if (batch.size() == kMaxBatchBlobs || batch_bytes + id.size > kMaxBatchBytes) {
      MUSTER_TRY(DownloadBatch(remote, std::exchange(batch, {}), take, watch));
      batch_bytes = 0;
    }
    batch.push_back(id);
    batch_bytes += id.size;
  }
  return DownloadBatch(remote, batch, take, watch);
}

Result<std::string> Download(Remote& remote, const BlobId& id, const Watch& watch) {
  std::string contents;
  const auto keep = [&](const BlobId&, std::string bytes) {
    contents = std::move(bytes);
    return Result<>();
  };
  MUSTER_TRY(Download(remote, std::span(&id, 1), keep, watch));
  return contents;
}

Result<> DownloadInto(Remote& remote, const BlobId& id, const Fd& file, const Watch& watch) {
  std::uint64_t offset = 0;
  const auto write = [&](std::string_view piece) {
    return WriteAt(file, std::exchange(offset, offset + piece.size()), piece);
  };
  return StreamDown(remote, id, write, watch);
}

}  // namespace muster::transfer
