#include "worker/transfer/remote.h"

#include <atomic>
#include <mutex>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "base/random.h"
#include "blobs/tree.h"
#include "client/call.h"
#include "remote/bytestream.pb.h"
#include "remote/storage.pb.h"

namespace muster::transfer {
namespace {

namespace stream = google::bytestream;
using client::Call;
using client::Connection;

std::unexpected<Error> FailAsAbsent(const BlobId& id) {
  return Fail(Code::kNotFound, "the server does not have the blob {}", id.ToString());
}

// Of one item in a batch.
Result<> CheckStatus(const google::rpc::Status& status) {
  if (status.code() == 0) return {};
  for (const Code code : {Code::kInvalid, Code::kNotFound, Code::kPermissionDenied,
                          Code::kExhausted, Code::kConflict, Code::kUnavailable, Code::kDamaged}) {
    if (status.code() == std::to_underlying(code)) return Fail(code, status.message());
  }
  return Fail(Code::kInternal, status.message());
}

Result<> ReadOnlyAnswer(Call& call, client::Message& response) {
  if (!call.Read(response)) return std::unexpected(call.FinishEarly());
  return call.Finish();
}

Result<> WritePieces(Call& call, const BlobId& id, const Remote::NextPiece& next) {
  stream::WriteRequest request;
  request.set_resource_name(fmt::format("uploads/{}/blobs/{}", RandomToken(), id.ToString()));
  while (!request.finish_write() && !call.HasMessage()) {
    request.set_write_offset(request.write_offset() + std::ssize(request.data()));
    MUSTER_ASSIGN(*request.mutable_data(), next());
    request.set_finish_write(request.write_offset() + std::ssize(request.data()) >= id.size);
    if (!call.Write(request, request.finish_write() ? Call::More::kNo : Call::More::kYes)) break;
    request.clear_resource_name();
  }
  stream::WriteResponse response;
  MUSTER_TRY(ReadOnlyAnswer(call, response));
  if (response.committed_size() == id.size) return {};
  return Fail(Code::kUnavailable, "the server kept only part of the blob {}", id.ToString());
}

class Server final : public Remote {
 public:
  explicit Server(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  Result<std::int64_t> Capacity(const std::stop_token& stop) override {
    re::ServerCapabilities response;
    MUSTER_TRY(Ask("Capabilities/GetCapabilities", re::GetCapabilitiesRequest(), response, stop));
    return response.cache_capabilities().max_cas_blob_size_bytes();
  }

  Result<std::vector<BlobId>> FindMissing(std::span<const BlobId> ids,
                                          const std::stop_token& stop) override {
    re::FindMissingBlobsRequest request;
    for (const BlobId& id : ids) *request.add_blob_digests() = blobs::ToWire(id);
    re::FindMissingBlobsResponse response;
    MUSTER_TRY(Ask("ContentAddressableStorage/FindMissingBlobs", request, response, stop));
    std::vector<BlobId> missing;
    for (const re::Digest& digest : response.missing_blob_digests()) {
      MUSTER_ASSIGN(missing.emplace_back(), blobs::FromWire(digest));
    }
    return missing;
  }

  Result<> PutBatch(std::vector<Source> batch, const std::stop_token& stop) override {
    re::BatchUpdateBlobsRequest request;
    for (Source& source : batch) {
      auto& item = *request.add_requests();
      *item.mutable_digest() = blobs::ToWire(source.id);
      item.set_data(std::move(source.bytes));
    }
    re::BatchUpdateBlobsResponse response;
    MUSTER_TRY(Ask("ContentAddressableStorage/BatchUpdateBlobs", request, response, stop));
    for (const auto& item : response.responses()) {
      MUSTER_TRY(CheckStatus(item.status()));
    }
    if (response.responses_size() == request.requests_size()) return {};
    return Fail(Code::kInternal, "the server answered for only part of a batch of blobs");
  }

  Result<std::vector<std::string>> GetBatch(std::span<const BlobId> ids,
                                            const std::stop_token& stop) override {
    re::BatchReadBlobsRequest request;
    for (const BlobId& id : ids) *request.add_digests() = blobs::ToWire(id);
    re::BatchReadBlobsResponse response;
    MUSTER_TRY(Ask("ContentAddressableStorage/BatchReadBlobs", request, response, stop));
    // The API promises no order.
    absl::flat_hash_map<BlobId, const std::string*> arrived;
    for (const auto& item : response.responses()) {
      MUSTER_ASSIGN(const BlobId id, blobs::FromWire(item.digest()));
      const Result<> status = CheckStatus(item.status());
      if (status) {
        arrived[id] = &item.data();
      } else if (status.error().code != Code::kNotFound) {
        return std::unexpected(status.error());
      }
    }
    std::vector<std::string> contents;
    for (const BlobId& id : ids) {
      const auto found = arrived.find(id);
      if (found == arrived.end()) return FailAsAbsent(id);
      contents.push_back(*found->second);
    }
    return contents;
  }

  Result<> Write(const BlobId& id, const NextPiece& next, const std::stop_token& stop) override {
    return Use("/google.bytestream.ByteStream/Write", stop,
               [&](Call& call) { return WritePieces(call, id, next); });
  }

  Result<> Read(const BlobId& id, const TakePiece& take, const std::stop_token& stop) override {
    return Use("/google.bytestream.ByteStream/Read", stop, [&](Call& call) -> Result<> {
      stream::ReadRequest request;
      request.set_resource_name("blobs/" + id.ToString());
      call.Write(request, Call::More::kNo);
      for (stream::ReadResponse response; call.Read(response);) {
        MUSTER_TRY(take(response.data()));
      }
      const Result<> status = call.Finish();
      return !status && status.error().code == Code::kNotFound ? FailAsAbsent(id) : status;
    });
  }

  [[nodiscard]] bool HasMetServer() const override { return has_met_server_; }

 private:
  Result<> Ask(std::string_view method, const client::Message& request, client::Message& response,
               const std::stop_token& stop) {
    return Use(fmt::format("/build.bazel.remote.execution.v2.{}", method), stop, [&](Call& call) {
      call.Write(request, Call::More::kNo);
      return ReadOnlyAnswer(call, response);
    });
  }

  Result<> Use(const std::string& method, const std::stop_token& stop,
               const std::function<Result<>(Call&)>& talk) {
    if (stop.stop_requested()) return Fail(Code::kCancelled, "stopped");
    MUSTER_ASSIGN(const Connection connection, Connect(stop));
    Result<> result = talk(*Call::Open(connection, method, stop));
    if (result || connection.IsUp()) has_met_server_ = true;
    if (!result) Doubt(connection, result.error().code);
    return result;
  }

  Result<Connection> Connect(const std::stop_token& stop) {
    const std::scoped_lock lock(mutex_);
    if (!connection_ || connection_->ShouldMove()) {
      MUSTER_ASSIGN(connection_, Connection::Open(endpoint_, stop));
    }
    return *connection_;
  }

  // A call may have been stopped because it stalled, on a connection that is dead and cannot tell.
  void Doubt(const Connection& used, Code code) {
    if (code != Code::kUnavailable && code != Code::kCancelled) return;
    const std::scoped_lock lock(mutex_);
    // Calls fail together, and only the first may drop it.
    if (connection_ && connection_->channel() == used.channel()) connection_.reset();
  }

  const Endpoint endpoint_;
  std::mutex mutex_;
  std::optional<Connection> connection_;
  std::atomic<bool> has_met_server_ = false;
};

}  // namespace

std::unique_ptr<Remote> Remote::Open(Endpoint endpoint) {
  return std::make_unique<Server>(std::move(endpoint));
}

}  // namespace muster::transfer
