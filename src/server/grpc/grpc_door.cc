#include "server/grpc/grpc_door.h"

#include <latch>
#include <thread>

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <openssl/crypto.h>

#include "base/limits.h"
#include "client/connection.h"
#include "client/text.h"
#include "muster/v1/jobs.grpc.pb.h"
#include "muster/v1/pool.grpc.pb.h"
#include "muster/v1/work.grpc.pb.h"
#include "server/api/handlers.h"
#include "server/api/session.h"
#include "server/api/submitting.h"
#include "server/grpc/duplex.h"

namespace muster::server {
namespace {

using grpc::ServerContext;
using grpc::Status;

constexpr int kKeepaliveMillis = 60'000;
constexpr int kShortestPingGapMillis = 1000;

std::string Header(const ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

// Checks each call's token and partition, and hands it to its handler.
class Reception {
 public:
  explicit Reception(GrpcDoor::Rooms rooms)
      : rooms_(std::move(rooms)), authorization_("Bearer " + rooms_.token) {}

  void OpenAt(std::string address) {
    rooms_.backend.address = std::move(address);
    opened_.count_down();
  }

  Result<Call> Admit(ServerContext& context) const {
    const std::string given = Header(context, "authorization");
    if (given.size() != authorization_.size() ||
        CRYPTO_memcmp(given.data(), authorization_.data(), given.size()) != 0) {
      return Fail(Code::kUnauthenticated,
                  "send `authorization: Bearer TOKEN`, with the token in the server's server.json");
    }
    const std::string partition = Header(context, "muster-partition");
    if (!partition.empty() && partition != rooms_.backend.partition) {
      return Fail(Code::kNotFound, "there is no partition {}; this server has only {}",
                  Printable(partition.substr(0, kMaxNameBytes)), rooms_.backend.partition);
    }
    opened_.wait();
    return Call{.backend = rooms_.backend, .caller = {.user = "admin"}, .is_abandoned = [&context] {
                  return context.IsCancelled();
                }};
  }

  template <typename Handler>
  Status Serve(ServerContext& context, Handler handler) const {
    const Result<Call> call = Admit(context);
    return ToStatus(call ? handler(*call) : std::unexpected(call.error()), context);
  }

  template <typename Request, typename Response>
  Status Unary(ServerContext* context, const Request* request, Response* response) const {
    return Serve(*context, [&](const Call& call) -> Result<> {
      MUSTER_ASSIGN(*response, Handle(call, *request));
      return {};
    });
  }

  [[nodiscard]] Switchboard& switchboard() const { return rooms_.switchboard; }

 private:
  GrpcDoor::Rooms rooms_;
  const std::string authorization_;
  std::latch opened_{1};
};

class JobsService final : public v1::Jobs::WithAsyncMethod_Session<v1::Jobs::Service> {
 public:
  explicit JobsService(const Reception& reception) : reception_(reception) {}

  Status Submit(ServerContext* context, const v1::SubmitRequest* request,
                v1::SubmitResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetJob(ServerContext* context, const v1::GetJobRequest* request,
                v1::Job* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                  v1::ListJobsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListTasks(ServerContext* context, const v1::ListTasksRequest* request,
                   v1::ListTasksResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status Cancel(ServerContext* context, const v1::CancelRequest* request,
                v1::CancelResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status Retry(ServerContext* context, const v1::RetryRequest* request,
               v1::RetryResponse* response) override {
    return reception_.Unary(context, request, response);
  }

  Status SubmitStream(ServerContext* context, grpc::ServerReader<v1::SubmitRequest>* reader,
                      v1::SubmitResponse* response) override {
    return reception_.Serve(*context, [&](const Call& call) -> Result<> {
      Upload upload(call.backend.engine, call.caller);
      for (v1::SubmitRequest part; !part.last();) {
        if (!reader->Read(&part)) {
          return Fail(Code::kInvalid,
                      "the stream ended before a message set `last`; nothing was added");
        }
        MUSTER_TRY(upload.Add(part));
      }
      MUSTER_ASSIGN(*response, upload.Finish());
      return {};
    });
  }

  Status ReadLogs(ServerContext* context, const v1::ReadLogsRequest* request,
                  grpc::ServerWriter<v1::LogChunk>* writer) override {
    return reception_.Serve(*context, [&](const Call& call) {
      return Handle(call, *request,
                    [&](const v1::LogChunk& chunk) { return writer->Write(chunk); });
    });
  }

 private:
  const Reception& reception_;
};

class PoolService final : public v1::Pool::Service {
 public:
  explicit PoolService(const Reception& reception) : reception_(reception) {}

  Status ListPartitions(ServerContext* context, const v1::ListPartitionsRequest* request,
                        v1::ListPartitionsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListWorkers(ServerContext* context, const v1::ListWorkersRequest* request,
                     v1::ListWorkersResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ChangeWorker(ServerContext* context, const v1::ChangeWorkerRequest* request,
                      v1::Worker* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class WorkService final : public v1::Work::WithAsyncMethod_Sync<v1::Work::Service> {
 public:
  explicit WorkService(const Reception& reception) : reception_(reception) {}

  Status AppendOutput(ServerContext* context, const v1::AppendOutputRequest* request,
                      v1::AppendOutputResponse* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

std::shared_ptr<grpc::ServerCredentials> Credentials(const TlsIdentity& tls) {
  if (!tls.enabled()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({.private_key = tls.key, .cert_chain = tls.certificates});
  return grpc::SslServerCredentials(options);
}

// Calls that may block each have a thread. The two long-lived streams share one.
class Door final : public GrpcDoor {
 public:
  explicit Door(Rooms rooms) : reception_(std::move(rooms)) {}

  ~Door() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
    streams_.AwaitNone();
    queue_->Shutdown();
    if (thread_.joinable()) {
      thread_.join();
    } else {
      RunCompletions();
    }
  }

  Result<> Start(ListenAddress address, const TlsIdentity& tls) {
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address.ToString(), Credentials(tls), &port);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    // Otherwise a second server could share the port, and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMillis);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kShortestPingGapMillis);
    builder.RegisterService(&jobs_).RegisterService(&pool_).RegisterService(&work_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      return Fail(
          Code::kConflict,
          "cannot listen on {}: it is in use, or not this machine's; choose another --listen",
          address.ToString());
    }
    address.port = static_cast<std::uint16_t>(port);
    reception_.OpenAt(address.Reachable());
    SyncCall::Listen(sync_);
    SessionCall::Listen(session_);
    thread_ = std::thread([this] { RunCompletions(); });
    return {};
  }

 private:
  using SyncCall = Duplex<v1::WorkerMessage, v1::ServerMessage>;
  using SessionCall = Duplex<v1::SessionRequest, v1::SessionResponse>;

  void RunCompletions() {
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
      const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
      (*completion)(ok);
    }
  }

  Reception reception_;
  JobsService jobs_{reception_};
  PoolService pool_{reception_};
  WorkService work_{reception_};
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  StreamCount streams_;
  std::thread thread_;

  const SyncCall::Method sync_{
      .streams = streams_,
      .request =
          [this](ServerContext* context, SyncCall::Stream* stream, void* tag) {
            work_.RequestSync(context, stream, queue_.get(), queue_.get(), tag);
          },
      .open = [this](ServerContext& context,
                     WorkerConversation::Wake wake) -> Result<std::shared_ptr<WorkerConversation>> {
        MUSTER_TRY(reception_.Admit(context));
        return reception_.switchboard().Open(std::move(wake));
      }};
  const SessionCall::Method session_{
      .streams = streams_,
      .request =
          [this](ServerContext* context, SessionCall::Stream* stream, void* tag) {
            jobs_.RequestSession(context, stream, queue_.get(), queue_.get(), tag);
          },
      .open = [this](ServerContext& context, SessionConversation::Wake wake)
          -> Result<std::shared_ptr<SessionConversation>> {
        MUSTER_ASSIGN(const Call call, reception_.Admit(context));
        return OpenSession(call.backend, call.caller, std::move(wake));
      }};
};

}  // namespace

Result<std::unique_ptr<GrpcDoor>> GrpcDoor::Open(const ListenAddress& address,
                                                 const TlsIdentity& tls, Rooms rooms) {
  client::PrepareGrpc();
  auto door = std::make_unique<Door>(std::move(rooms));
  MUSTER_TRY(door->Start(address, tls));
  return door;
}

}  // namespace muster::server
