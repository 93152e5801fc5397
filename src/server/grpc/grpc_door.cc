#include "server/grpc/grpc_door.h"

#include <thread>

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "base/limits.h"
#include "client/connection.h"
#include "reapi/storage/services.h"
#include "server/access/revocable.h"
#include "server/api/session.h"
#include "server/grpc/execution_service.h"
#include "server/grpc/services.h"
#include "server/monitor/pulse.h"
#include "server/workers/addresses.h"
#include "server/workers/switchboard.h"

namespace muster::server {
namespace {

using grpc::ServerContext;

constexpr int kKeepaliveMillis = 60'000;
constexpr int kShortestPingGapMillis = 1000;
// Threads that stay between calls. With gRPC's two, a build's burst of tiny calls would start and
// end a thread for most of them.
constexpr int kMaxIdleThreads = 64;

std::shared_ptr<grpc::ServerCredentials> Credentials(const TlsIdentity& tls) {
  if (!tls.enabled()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({.private_key = tls.key, .cert_chain = tls.certificates});
  if (!tls.client_authorities.empty()) {
    options.pem_root_certs = tls.client_authorities;
    options.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(options);
}

// One that reached another server by loopback is on that server's machine.
std::string HostOfWorker(const ServerContext& context) {
  const std::string first = HostOfPeer(services::OriginOf(context));
  return IsLoopback(first) || !CheckAddress(first) ? HostOfPeer(context.peer()) : first;
}

// Calls that may block each have a thread. Those that last share one.
class Door final : public GrpcDoor {
 public:
  explicit Door(Site& site)
      : reception_(site), storage_(reapi::MakeStorageServices(site.cache, admit_visitor_)) {}

  ~Door() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
    streams_.AwaitNone();
    queue_->Shutdown();
    if (thread_.joinable()) {
      thread_.join();
    } else {
      RunCompletions(*queue_);
    }
  }

  Result<> Start(const ListenAddress& address, const TlsIdentity& tls) {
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
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kMaxIdleThreads);
    builder.RegisterService(&jobs_).RegisterService(&pool_).RegisterService(&work_);
    builder.RegisterService(&queues_).RegisterService(&rollouts_).RegisterService(&fleets_);
    builder.RegisterService(&tokens_).RegisterService(&activity_).RegisterService(&files_);
    builder.RegisterService(&execution_);
    for (const auto& service : storage_) builder.RegisterService(service.get());
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      return Fail(
          Code::kConflict,
          "cannot listen on {}: it is in use, or not this machine's; choose another --listen",
          address.ToString());
    }
    address_ = address;
    address_.port = static_cast<std::uint16_t>(port);
    reception_.OpenAt(address_);
    SyncCall::Listen(sync_);
    SessionCall::Listen(session_);
    WatchCall::Listen(watch_);
    OperationCall<re::ExecuteRequest>::Listen(execute_);
    OperationCall<re::WaitExecutionRequest>::Listen(wait_execution_);
    thread_ = std::thread([this] { RunCompletions(*queue_); });
    return {};
  }

  [[nodiscard]] const ListenAddress& address() const override { return address_; }

 private:
  using SyncCall = Duplex<v1::WorkerMessage, v1::ServerMessage>;
  using SessionCall = Duplex<v1::SessionRequest, v1::SessionResponse>;
  using WatchCall = Duplex<v1::WatchRequest, v1::Changes>;
  template <typename Request>
  using OperationCall = Duplex<Request, google::longrunning::Operation>;

  // `open` makes the conversation for a Call.
  template <typename In, typename Out, typename Open, typename Talk = Conversation<In, Out>>
  Result<std::shared_ptr<Talk>> Admit(ServerContext& context, const typename Talk::Wake& wake,
                                      Open open) {
    MUSTER_ASSIGN(const Call call, reception_.Admit(context, In::descriptor()->name()));
    if (!call.route.is_here) {
      const Envelope envelope =
          EnvelopeOf(services::KnockOf(context, ""), call, MethodOf(*In::descriptor(), true));
      return std::make_shared<Serialized<In, Out>>(
          call.site.relays->Open(call.route, envelope, wake));
    }
    return std::make_shared<Revocable<In, Out>>(open(call), call.caller, wake);
  }

  static reapi::Visitor VisitorOf(const Call& call) {
    return {.who = call.caller.who,
            .partition = call.backend.partition,
            .writes_cache = call.caller.writes_cache,
            .revocation = call.caller.revocation};
  }

  Result<reapi::Visitor> AdmitVisitor(ServerContext& context, std::string_view request) const {
    MUSTER_ASSIGN(const Call call, reception_.Admit(context, request));
    return VisitorOf(call);
  }

  template <typename Request>
  typename OperationCall<Request>::Method OperationMethod(int index) {
    const auto request = [this, index](ServerContext* context, auto* stream, void* tag) {
      execution_.RequestAsyncBidiStreaming(index, context, stream, queue_.get(), queue_.get(), tag);
    };
    const auto open = [this](ServerContext& context, const std::function<void()>& wake) {
      return Admit<Request, google::longrunning::Operation>(context, wake, [&](const Call& call) {
        return OpenOperation<Request>(call.site.farm,
                                      {.visitor = VisitorOf(call),
                                       .metadata = services::MetadataOf(context),
                                       .peer = services::OriginOf(context)},
                                      wake);
      });
    };
    return {.streams = streams_, .request = request, .open = open};
  }

  ListenAddress address_;
  services::Reception reception_;
  services::JobsService jobs_{reception_};
  services::PoolService pool_{reception_};
  services::WorkService work_{reception_};
  services::QueuesService queues_{reception_};
  services::RolloutsService rollouts_{reception_};
  services::FleetsService fleets_{reception_};
  services::TokensService tokens_{reception_};
  services::ActivityService activity_{reception_};
  services::FilesService files_{reception_};
  services::ExecutionService execution_;
  const reapi::Admit admit_visitor_ = std::bind_front(&Door::AdmitVisitor, this);
  const std::vector<std::unique_ptr<grpc::Service>> storage_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  StreamCount streams_;
  std::thread thread_;

  const OperationCall<re::ExecuteRequest>::Method execute_ =
      OperationMethod<re::ExecuteRequest>(services::ExecutionService::kExecute);
  const OperationCall<re::WaitExecutionRequest>::Method wait_execution_ =
      OperationMethod<re::WaitExecutionRequest>(services::ExecutionService::kWaitExecution);
  const SyncCall::Method sync_{
      .streams = streams_,
      .request =
          [this](ServerContext* context, SyncCall::Stream* stream, void* tag) {
            work_.RequestSync(context, stream, queue_.get(), queue_.get(), tag);
          },
      .open =
          [this](ServerContext& context, const WorkerConversation::Wake& wake) {
            return Admit<v1::WorkerMessage, v1::ServerMessage>(
                context, wake, [&](const Call& call) {
                  return call.backend.switchboard.Open(wake, HostOfWorker(context));
                });
          }};
  const WatchCall::Method watch_{
      .streams = streams_,
      .request =
          [this](ServerContext* context, WatchCall::Stream* stream, void* tag) {
            activity_.RequestAsyncBidiStreaming(services::ActivityService::kWatch, context, stream,
                                                queue_.get(), queue_.get(), tag);
          },
      .open =
          [this](ServerContext& context, const ByteConversation::Wake& wake) {
            return Admit<v1::WatchRequest, v1::Changes>(context, wake, [&](const Call& call) {
              return std::make_shared<Serialized<v1::WatchRequest, v1::Changes>>(
                  call.backend.pulse.feed().Open(call.caller, wake));
            });
          }};
  const SessionCall::Method session_{
      .streams = streams_,
      .request =
          [this](ServerContext* context, SessionCall::Stream* stream, void* tag) {
            jobs_.RequestSession(context, stream, queue_.get(), queue_.get(), tag);
          },
      .open =
          [this](ServerContext& context, const SessionConversation::Wake& wake) {
            return Admit<v1::SessionRequest, v1::SessionResponse>(
                context, wake,
                [&](const Call& call) { return OpenSession(call.backend, call.caller, wake); });
          }};
};

}  // namespace

Result<std::unique_ptr<GrpcDoor>> GrpcDoor::Open(const ListenAddress& address,
                                                 const TlsIdentity& tls, Site& site) {
  client::PrepareGrpc();
  auto door = std::make_unique<Door>(site);
  MUSTER_TRY(door->Start(address, tls));
  return door;
}

}  // namespace muster::server
