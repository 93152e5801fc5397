#include "server/backup/files.h"

#include <fcntl.h>

#include <deque>

#include "base/file.h"
#include "base/limits.h"
#include "blobs/digest.h"
#include "store/sql/copying.h"

namespace muster::server {
namespace {

constexpr std::size_t kPieceBytes = kMiB;
// Small blobs are stored together, which takes one sync.
constexpr std::size_t kMostHeldBlobs = 1024;
constexpr std::size_t kMostHeldBytes = 16 * kMiB;

bool IsLost(const Result<>& copied) {
  return !copied &&
         (copied.error().code == Code::kNotFound || copied.error().code == Code::kDamaged);
}

class FileCopier {
 public:
  FileCopier(blobs::Contents& from, const blobs::Storage& to) : from_(from), to_(to) {}

  Result<CopyReport> Run(store::sql::Pool& index) {
    MUSTER_TRY(MakeDirectories(to_.spools));
    MUSTER_TRY(
        store::sql::VisitLogs(index, [&](const std::string& partition, const store::BlobUse& use) {
          const Result<> copied =
              CopyLog({.partition = partition, .job = use.output.job, .digest = use.digest});
          ++(copied ? report_.logs : report_.missing_logs);
          return IsLost(copied) ? Result<>() : copied;
        }));
    MUSTER_TRY(from_.VisitBlobs([&](const blobs::BlobId& id) {
      const Result<> copied = CopyBlob(id);
      report_.blobs += copied ? 1 : 0;
      report_.bytes += copied ? id.size : 0;
      return IsLost(copied) ? Result<>() : copied;
    }));
    MUSTER_TRY(PutHeld());
    MUSTER_TRY(from_.VisitEntries([&](const std::string& key, std::string_view value) {
      return to_.cache->PutEntry(key, value);
    }));
    return report_;
  }

 private:
  Result<> CopyLog(const blobs::LogId& id) {
    const std::filesystem::path spool = to_.spools / "copying";
    blobs::Digester digester;
    for (std::uint64_t offset = 0;; offset += kPieceBytes) {
      MUSTER_ASSIGN(const std::string piece, from_.logs().Read(id, offset, kPieceBytes));
      MUSTER_ASSIGN(const Fd file,
                    OpenFile(spool, O_WRONLY | (offset == 0 ? O_CREAT | O_TRUNC : 0)));
      MUSTER_TRY(WriteAt(file, offset, piece));
      report_.bytes += std::ssize(piece);
      digester.Add(piece);
      if (piece.size() == kPieceBytes) continue;
      if (digester.Finish() == id.digest) return to_.logs->Adopt(spool, id);
      std::error_code ignored;
      std::filesystem::remove(spool, ignored);
      return Fail(Code::kDamaged, "it does not match its digest");
    }
  }

  Result<> CopyBlob(const blobs::BlobId& id) {
    MUSTER_ASSIGN(const auto reader, from_.OpenBlob(id));
    if (std::cmp_less(id.size, kPieceBytes)) {
      MUSTER_ASSIGN(std::string bytes, reader->Read(0, kPieceBytes));
      held_bytes_ += bytes.size();
      held_.push_back({.id = id, .bytes = contents_.emplace_back(std::move(bytes))});
      return held_.size() < kMostHeldBlobs && held_bytes_ < kMostHeldBytes ? Result<>() : PutHeld();
    }
    MUSTER_ASSIGN(const auto writer, to_.cache->OpenWriter(id));
    for (std::int64_t offset = 0; offset < id.size; offset += kPieceBytes) {
      MUSTER_ASSIGN(const std::string piece, reader->Read(offset, kPieceBytes));
      MUSTER_TRY(writer->Append(piece));
    }
    return writer->Commit();
  }

  Result<> PutHeld() {
    for (const Result<>& stored : to_.cache->Put(held_)) {
      MUSTER_TRY(stored);
    }
    held_.clear();
    contents_.clear();
    held_bytes_ = 0;
    return {};
  }

  blobs::Contents& from_;
  const blobs::Storage& to_;
  CopyReport report_;
  std::vector<blobs::Cache::Blob> held_;
  std::deque<std::string> contents_;
  std::size_t held_bytes_ = 0;
};

}  // namespace

Result<CopyReport> CopyFiles(store::sql::Pool& index, blobs::Contents& from,
                             const blobs::Storage& to) {
  return FileCopier(from, to).Run(index);
}

}  // namespace muster::server
