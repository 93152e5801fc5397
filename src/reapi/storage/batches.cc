#include <algorithm>
#include <deque>

#include "base/limits.h"
#include "blobs/zstd.h"
#include "client/text.h"
#include "reapi/status.h"
#include "reapi/storage/directories.h"
#include "reapi/storage/handlers.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;
using Upload = re::BatchUpdateBlobsRequest::Request;

constexpr int kMaxDirectoriesInPage = 10'000;
// Below this, a frame's header eats what compression saves.
constexpr std::size_t kLeastWorthCompressing = 128;

Result<> CheckTotal(const auto& items, auto size_of) {
  std::int64_t room = kMaxBatchBytes;
  for (const auto& item : items) {
    const std::int64_t size = std::max<std::int64_t>(size_of(item), 0);
    if (size > room) {
      return Fail(Code::kInvalid,
                  "the blobs of one batch may have {} bytes in all, uncompressed; split it, or use "
                  "ByteStream",
                  kMaxBatchBytes);
    }
    room -= size;
  }
  return {};
}

Result<std::string> Decompress(std::string_view packed, const BlobId& id) {
  std::string plain;
  blobs::Decompressor decompressor;
  MUSTER_TRY(decompressor.Add(packed, [&](std::string_view piece) -> Result<> {
    plain += piece;
    if (std::ssize(plain) <= id.size) return {};
    return Fail(Code::kInvalid, "more bytes were sent than the digest {} has", id.ToString());
  }));
  MUSTER_TRY(decompressor.Finish());
  return plain;
}

// Its bytes are the upload's own, or are added to `unpacked`.
Result<blobs::Cache::Blob> BlobIn(const Upload& upload, std::deque<std::string>& unpacked) {
  MUSTER_ASSIGN(const BlobId id, blobs::FromWire(upload.digest()));
  if (upload.compressor() == re::Compressor::IDENTITY) return {{.id = id, .bytes = upload.data()}};
  if (upload.compressor() != re::Compressor::ZSTD) {
    return Fail(Code::kInvalid, "zstd is the only compression that is served");
  }
  MUSTER_ASSIGN(std::string plain, Decompress(upload.data(), id));
  return {{.id = id, .bytes = unpacked.emplace_back(std::move(plain))}};
}

}  // namespace

Result<re::FindMissingBlobsResponse> Handle(const StorageCall& call,
                                            const re::FindMissingBlobsRequest& request) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  std::vector<BlobId> ids;
  for (const re::Digest& digest : request.blob_digests()) {
    MUSTER_ASSIGN(ids.emplace_back(), blobs::FromWire(digest));
  }
  MUSTER_ASSIGN(const std::vector<BlobId> missing, call.cache.FindMissing(ids));
  re::FindMissingBlobsResponse response;
  for (const BlobId& id : missing) *response.add_missing_blob_digests() = blobs::ToWire(id);
  return response;
}

Result<re::BatchUpdateBlobsResponse> Handle(const StorageCall& call,
                                            const re::BatchUpdateBlobsRequest& request) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_TRY(CheckTotal(request.requests(), [](const Upload& upload) -> std::int64_t {
    const bool is_plain = upload.compressor() == re::Compressor::IDENTITY;
    return is_plain ? std::ssize(upload.data()) : upload.digest().size_bytes();
  }));
  re::BatchUpdateBlobsResponse response;
  std::deque<std::string> unpacked;
  std::vector<blobs::Cache::Blob> blobs;
  std::vector<google::rpc::Status*> statuses;
  for (const Upload& upload : request.requests()) {
    auto& answer = *response.add_responses();
    *answer.mutable_digest() = upload.digest();
    if (auto blob = BlobIn(upload, unpacked)) {
      blobs.push_back(*std::move(blob));
      statuses.push_back(answer.mutable_status());
    } else {
      *answer.mutable_status() = ToRpcStatus(blob.error());
    }
  }
  const std::vector<Result<>> stored = call.cache.Put(blobs);
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (!stored[i]) *statuses[i] = ToRpcStatus(stored[i].error());
  }
  return response;
}

Result<re::BatchReadBlobsResponse> Handle(const StorageCall& call,
                                          const re::BatchReadBlobsRequest& request) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_TRY(CheckTotal(request.digests(), std::mem_fn(&re::Digest::size_bytes)));
  std::optional<blobs::Compressor> compressor;
  if (std::ranges::count(request.acceptable_compressors(), re::Compressor::ZSTD) > 0) {
    compressor.emplace();
  }
  re::BatchReadBlobsResponse response;
  for (const re::Digest& digest : request.digests()) {
    auto& answer = *response.add_responses();
    *answer.mutable_digest() = digest;
    const Result<BlobId> id = blobs::FromWire(digest);
    Result<std::string> bytes = id ? call.cache.Get(*id) : std::unexpected(id.error());
    // Some clients take an absent status for a failure.
    *answer.mutable_status() = bytes ? google::rpc::Status() : ToRpcStatus(bytes.error());
    if (!bytes) continue;
    answer.set_data(*std::move(bytes));
    if (!compressor || answer.data().size() < kLeastWorthCompressing) continue;
    if (std::string packed = compressor->Add(answer.data(), true);
        packed.size() < answer.data().size()) {
      answer.set_data(std::move(packed));
      answer.set_compressor(re::Compressor::ZSTD);
    }
  }
  return response;
}

// A page's token counts the directories before it, so the server remembers nothing.
Result<> Handle(const StorageCall& call, const re::GetTreeRequest& request,
                const Send<re::GetTreeResponse>& send) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_ASSIGN(const BlobId root, blobs::FromWire(request.root_digest()));
  const auto first =
      ToNumber<std::size_t>(request.page_token().empty() ? "0" : request.page_token());
  if (!first) return Fail(Code::kInvalid, "the page token is not one that GetTree gave");
  if (request.page_size() < 0) return Fail(Code::kInvalid, "the page size is negative");
  const int page_size = request.page_size() == 0
                            ? kMaxDirectoriesInPage
                            : std::min(request.page_size(), kMaxDirectoriesInPage);
  re::GetTreeResponse page;
  std::size_t page_bytes = 0;
  std::size_t visited = 0;
  const auto add = [&](const re::Directory& directory) -> Result<> {
    const std::size_t number = visited++;
    if (number < *first) return {};
    const std::size_t bytes = directory.ByteSizeLong();
    const int count = page.directories_size();
    if (count == page_size || (count > 0 && page_bytes + bytes > kFullMessageBytes)) {
      page.set_next_page_token(std::to_string(number));
      MUSTER_TRY(send(page, false));
      page.Clear();
      page_bytes = 0;
    }
    *page.add_directories() = directory;
    page_bytes += bytes;
    return {};
  };
  MUSTER_TRY(VisitDirectories(call.cache, root, IfAbsent::kSkip, add));
  return send(page, true);
}

}  // namespace muster::reapi
