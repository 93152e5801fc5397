#include "reapi/storage/services.h"

#include "reapi/status.h"
#include "reapi/storage/handlers.h"
#include "remote/bytestream.grpc.pb.h"
#include "remote/storage.grpc.pb.h"

namespace muster::reapi {
namespace {

using grpc::ServerContext;
using grpc::Status;

std::unexpected<Error> Gone() { return Fail(Code::kCancelled, "the call was cancelled"); }

// From gRPC's methods to their handlers.
template <typename Api>
class Served : public Api::Service {
 public:
  Served(blobs::Cache& cache, Admit admit) : cache_(cache), admit_(std::move(admit)) {}

 protected:
  template <typename Request>
  Status Serve(ServerContext& context,
               const std::function<Result<>(const StorageCall&)>& handler) const {
    const Result<> result = [&]() -> Result<> {
      MUSTER_ASSIGN(Visitor visitor, admit_(context, Request::descriptor()->name()));
      // Nothing else wakes a stream that is waiting for its caller.
      const std::stop_callback alarm(visitor.revocation, [&] { context.TryCancel(); });
      return handler({.cache = cache_, .visitor = std::move(visitor)});
    }();
    if (result) return Status::OK;
    if (result.error().code == Code::kExhausted) {
      // Muster's own clients read this, as from any other call.
      const auto wait = std::chrono::ceil<std::chrono::seconds>(result.error().retry_after);
      context.AddTrailingMetadata("retry-after",
                                  std::to_string(std::max<std::int64_t>(wait.count(), 1)));
    }
    return ToGrpcStatus(ToRpcStatus(result.error()));
  }

  template <typename Request, typename Response>
  Status Unary(ServerContext* context, const Request* request, Response* response) const {
    return Serve<Request>(*context, [&](const StorageCall& call) -> Result<> {
      MUSTER_ASSIGN(*response, Handle(call, *request));
      return {};
    });
  }

  template <typename Request, typename Response>
  Status Stream(ServerContext* context, const Request* request,
                grpc::ServerWriter<Response>* writer) const {
    return Serve<Request>(*context, [&](const StorageCall& call) {
      return Handle(call, *request, [&](const Response& response, bool is_last) -> Result<> {
        // The last message then shares a packet with the status.
        grpc::WriteOptions options;
        if (is_last) options.set_last_message();
        if (!writer->Write(response, options)) return Gone();
        return {};
      });
    });
  }

 private:
  blobs::Cache& cache_;
  const Admit admit_;
};

class CapabilitiesService final : public Served<re::Capabilities> {
 public:
  using Served::Served;

  Status GetCapabilities(ServerContext* context, const re::GetCapabilitiesRequest* request,
                         re::ServerCapabilities* response) override {
    return Unary(context, request, response);
  }
};

class ContentService final : public Served<re::ContentAddressableStorage> {
 public:
  using Served::Served;

  Status FindMissingBlobs(ServerContext* context, const re::FindMissingBlobsRequest* request,
                          re::FindMissingBlobsResponse* response) override {
    return Unary(context, request, response);
  }
  Status BatchUpdateBlobs(ServerContext* context, const re::BatchUpdateBlobsRequest* request,
                          re::BatchUpdateBlobsResponse* response) override {
    return Unary(context, request, response);
  }
  Status BatchReadBlobs(ServerContext* context, const re::BatchReadBlobsRequest* request,
                        re::BatchReadBlobsResponse* response) override {
    return Unary(context, request, response);
  }
  Status GetTree(ServerContext* context, const re::GetTreeRequest* request,
                 grpc::ServerWriter<re::GetTreeResponse>* writer) override {
    return Stream(context, request, writer);
  }
};

class ByteStreamService final : public Served<bs::ByteStream> {
 public:
  using Served::Served;

  Status Read(ServerContext* context, const bs::ReadRequest* request,
              grpc::ServerWriter<bs::ReadResponse>* writer) override {
    return Stream(context, request, writer);
  }
  Status Write(ServerContext* context, grpc::ServerReader<bs::WriteRequest>* reader,
               bs::WriteResponse* response) override {
    return Serve<bs::WriteRequest>(*context, [&](const StorageCall& call) -> Result<> {
      const auto receive = [&](bs::WriteRequest& request) -> Result<bool> {
        if (reader->Read(&request)) return true;
        if (context->IsCancelled()) return Gone();
        return false;
      };
      MUSTER_ASSIGN(*response, HandleWrite(call, receive));
      return {};
    });
  }
  Status QueryWriteStatus(ServerContext* context, const bs::QueryWriteStatusRequest* request,
                          bs::QueryWriteStatusResponse* response) override {
    return Unary(context, request, response);
  }
};

class ActionCacheService final : public Served<re::ActionCache> {
 public:
  using Served::Served;

  Status GetActionResult(ServerContext* context, const re::GetActionResultRequest* request,
                         re::ActionResult* response) override {
    return Unary(context, request, response);
  }
  Status UpdateActionResult(ServerContext* context, const re::UpdateActionResultRequest* request,
                            re::ActionResult* response) override {
    return Unary(context, request, response);
  }
};

}  // namespace

std::vector<std::unique_ptr<grpc::Service>> MakeStorageServices(blobs::Cache& cache,
                                                                const Admit& admit) {
  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(std::make_unique<CapabilitiesService>(cache, admit));
  services.push_back(std::make_unique<ContentService>(cache, admit));
  services.push_back(std::make_unique<ByteStreamService>(cache, admit));
  services.push_back(std::make_unique<ActionCacheService>(cache, admit));
  return services;
}

}  // namespace muster::reapi
