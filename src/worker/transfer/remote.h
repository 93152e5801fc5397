#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "muster/endpoint.h"
#include "worker/transfer/source.h"
#include "worker/transfer/watch.h"

// Moves blobs to and from the server. Everything makes one try, and leaves waiting out
// kUnavailable and kExhausted to the caller.
namespace muster::transfer {

// The server's calls, one for one, which the functions below are made of. Any thread may call any.
class Remote {
 public:
  using NextPiece = std::function<Result<std::string>()>;
  using TakePiece = std::function<Result<>(std::string_view piece)>;

  // It connects when it is first used, and afresh after a call that was unavailable or stopped.
  static std::unique_ptr<Remote> Open(Endpoint endpoint);
  virtual ~Remote() = default;

  // Of the server's store, in bytes, or 0 if it does not say.
  virtual Result<std::int64_t> Capacity(const std::stop_token& stop) = 0;
  virtual Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids,
                                                  const std::stop_token& stop) = 0;
  // They are all in memory.
  virtual Result<> PutBatch(std::vector<Source> batch, const std::stop_token& stop) = 0;
  // In the order of `ids`.
  virtual Result<std::vector<std::string>> GetBatch(std::span<const BlobId> ids,
                                                    const std::stop_token& stop) = 0;
  // It asks for pieces until they make up the size, or the server turns out to have the blob.
  virtual Result<> Write(const BlobId& id, const NextPiece& next, const std::stop_token& stop) = 0;
  virtual Result<> Read(const BlobId& id, const TakePiece& take, const std::stop_token& stop) = 0;

  // Whether a server has ever answered, if only to say that it is unavailable.
  [[nodiscard]] virtual bool HasMetServer() const { return false; }
};

// Blobs up to this size travel in batches.
constexpr std::int64_t kSmallBlobBytes = std::int64_t{1} << 20;
// Each takes about 80 bytes of framing, which must fit beside kMaxBatchBytes.
constexpr std::size_t kMaxBatchBlobs = 4000;

// Those that the server lacks, as indexes into `sources`. It renews the others.
Result<std::vector<std::size_t>> FindMissing(Remote& remote, std::span<const Source> sources,
                                             const Watch& watch);
// Afterwards the server has them all. A file that no longer matches its id is kConflict.
Result<> Upload(Remote& remote, const Root& root, std::span<const Source> sources,
                const Watch& watch);

// These check what arrives against its id, and a mismatch is kDamaged. kNotFound names the blob.
// The first two hold each blob in memory, so one over kMaxRecordBytes is kInvalid.
using TakeBlob = std::function<Result<>(const BlobId& id, std::string bytes)>;
// In any order, and once each time that it is listed.
Result<> Download(Remote& remote, std::span<const BlobId> ids, const TakeBlob& take,
                  const Watch& watch);
Result<std::string> Download(Remote& remote, const BlobId& id, const Watch& watch);
// Of any size, in flat memory, from the file's start. After an error the file holds rubbish.
Result<> DownloadInto(Remote& remote, const BlobId& id, const Fd& file, const Watch& watch);

}  // namespace muster::transfer
