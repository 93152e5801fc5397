#include <algorithm>

#include "base/limits.h"
#include "blobs/zstd.h"
#include "reapi/storage/handlers.h"
#include "reapi/storage/resource_name.h"

namespace muster::reapi {
namespace {

constexpr std::int64_t kPieceBytes = 256 * kKiB;
// gRPC's OUT_OF_RANGE, which nothing but ByteStream asks for.
constexpr Code kOutOfRange{11};

Result<bool> IsHeld(blobs::Cache& cache, const blobs::BlobId& id) {
  MUSTER_ASSIGN(const auto missing, cache.FindMissing({&id, 1}));
  return missing.empty();
}

// Nobody knows how long a blob that is already held would be once its sender had compressed it.
std::int64_t SizeOfHeld(const Resource& resource) {
  return resource.is_compressed ? -1 : resource.id.size;
}

// One Write's messages, into the cache.
class Intake {
 public:
  Intake(std::string name, bool is_compressed, blobs::Cache::Writer& writer)
      : name_(std::move(name)), writer_(writer) {
    if (is_compressed) decompressor_.emplace();
  }

  Result<> Add(const bs::WriteRequest& request) {
    if (!request.resource_name().empty() && request.resource_name() != name_) {
      return Fail(Code::kInvalid, "a Write changed its resource name; send each blob in its own");
    }
    if (request.write_offset() != received_) {
      return Fail(Code::kInvalid,
                  "a Write's offset is {} where {} was due; one that broke starts again from 0",
                  request.write_offset(), received_);
    }
    received_ += std::ssize(request.data());
    if (!decompressor_) return writer_.Append(request.data());
    return decompressor_->Add(request.data(),
                              [&](std::string_view plain) { return writer_.Append(plain); });
  }

  // How many bytes were sent.
  Result<std::int64_t> Finish() {
    if (decompressor_) {
      MUSTER_TRY(decompressor_->Finish());
    }
    MUSTER_TRY(writer_.Commit());
    return received_;
  }

 private:
  const std::string name_;
  blobs::Cache::Writer& writer_;
  std::optional<blobs::Decompressor> decompressor_;
  std::int64_t received_ = 0;
};

}  // namespace

Result<> Handle(const StorageCall& call, const bs::ReadRequest& request,
                const Send<bs::ReadResponse>& send) {
  MUSTER_ASSIGN(const Resource resource, ParseReadName(request.resource_name()));
  const std::int64_t limit = request.read_limit();
  if (limit < 0) return Fail(Code::kInvalid, "the read limit is negative");
  if (limit > 0 && resource.is_compressed) {
    return Fail(Code::kInvalid, "a compressed Read can have no limit; read the plain blob");
  }
  std::int64_t offset = request.read_offset();
  if (offset < 0 || offset > resource.id.size) {
    return Fail(kOutOfRange, "the offset {} is outside the blob {}", offset,
                resource.id.ToString());
  }
  const std::int64_t rest = resource.id.size - offset;
  const std::int64_t end = offset + (limit == 0 ? rest : std::min(limit, rest));

  MUSTER_ASSIGN(const auto reader, call.cache.OpenReader(resource.id));
  std::optional<blobs::Compressor> compressor;
  if (resource.is_compressed) compressor.emplace();
  for (bool is_last = false; !is_last;) {
    const std::int64_t size = std::min(kPieceBytes, end - offset);
    MUSTER_ASSIGN(std::string piece, reader->Read(offset, size));
    offset += size;
    is_last = offset == end;
    bs::ReadResponse response;
    response.set_data(compressor ? compressor->Add(piece, is_last) : std::move(piece));
    if (response.data().empty()) continue;
    MUSTER_TRY(send(response, is_last));
  }
  return {};
}

Result<bs::WriteResponse> HandleWrite(const StorageCall& call, const Receive& receive) {
  bs::WriteRequest request;
  const auto next = [&]() -> Result<> {
    MUSTER_ASSIGN(const bool has_more, receive(request));
    if (has_more) return {};
    return Fail(Code::kInvalid,
                "a Write ended before a message set finish_write; nothing was kept");
  };
  MUSTER_TRY(next());
  MUSTER_ASSIGN(const Resource resource, ParseWriteName(request.resource_name()));
  MUSTER_ASSIGN(const bool is_held, IsHeld(call.cache, resource.id));
  bs::WriteResponse response;
  if (is_held) {
    response.set_committed_size(SizeOfHeld(resource));
    return response;
  }
  MUSTER_ASSIGN(const auto writer, call.cache.OpenWriter(resource.id));
  Intake intake(request.resource_name(), resource.is_compressed, *writer);
  MUSTER_TRY(intake.Add(request));
  while (!request.finish_write()) {
    MUSTER_TRY(next());
    MUSTER_TRY(intake.Add(request));
  }
  MUSTER_ASSIGN(const std::int64_t received, intake.Finish());
  response.set_committed_size(received);
  return response;
}

// Nothing is kept of a Write that broke, so the answer is all or nothing.
Result<bs::QueryWriteStatusResponse> Handle(const StorageCall& call,
                                            const bs::QueryWriteStatusRequest& request) {
  MUSTER_ASSIGN(const Resource resource, ParseWriteName(request.resource_name()));
  MUSTER_ASSIGN(const bool is_held, IsHeld(call.cache, resource.id));
  bs::QueryWriteStatusResponse response;
  response.set_complete(is_held);
  response.set_committed_size(is_held ? SizeOfHeld(resource) : 0);
  return response;
}

}  // namespace muster::reapi
