#include "client/connection.h"

#include <charconv>
#include <cstdlib>
#include <mutex>

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "base/file.h"
#include "base/limits.h"
#include "client/target.h"

namespace muster::client {
namespace {

struct Keepalive {
  int silence_millis;  // Before a ping.
  int answer_millis;
};
constexpr Keepalive kPatient{.silence_millis = 10'000, .answer_millis = 15'000};
// For when another server could take the call. A server refuses pings less than a second apart.
constexpr Keepalive kWary{.silence_millis = 1'250, .answer_millis = 3'000};

constexpr int kConnectTimeoutMillis = 3'000;
constexpr int kFirstReconnectMillis = 100;
constexpr int kMaxReconnectMillis = 1'000;

grpc::ChannelArguments ChannelArguments(const Keepalive& keepalive) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Otherwise a new channel inherits the backoff of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMillis);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMillis);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectMillis);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive.silence_millis);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive.answer_millis);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

Result<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const Target& target) {
  if (!target.tls) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions options;
  if (!target.tls_ca.empty()) {
    MUSTER_ASSIGN(options.pem_root_certs, ReadFile(target.tls_ca));
    if (!options.pem_root_certs.contains("-----BEGIN CERTIFICATE-----")) {
      return Fail(Code::kInvalid, "{} holds no certificate in PEM form", target.tls_ca);
    }
  }
  if (!target.tls_client_cert.empty()) {
    MUSTER_ASSIGN(options.pem_cert_chain, ReadFile(target.tls_client_cert));
    MUSTER_ASSIGN(options.pem_private_key, ReadFile(target.tls_client_key));
  }
  return grpc::SslCredentials(options);
}

// gRPC nests its causes, and the innermost is the one that people know: "Connection refused".
std::string_view InnermostCause(std::string_view message) {
  const std::size_t colon = message.rfind(": ");
  return colon == std::string_view::npos ? message : message.substr(colon + 2);
}

std::chrono::seconds RetryHint(const grpc::ClientContext& context) {
  const auto& trailers = context.GetServerTrailingMetadata();
  std::uint32_t seconds = 0;
  if (const auto hint = trailers.find("retry-after"); hint != trailers.end()) {
    std::from_chars(hint->second.begin(), hint->second.end(), seconds);
  }
  return std::chrono::seconds(seconds);
}

}  // namespace

void PrepareGrpc() {
  static std::once_flag prepared;
  std::call_once(prepared, [] {
    // Its errors come back in statuses. GRPC_VERBOSITY brings its own log back.
    if (std::getenv("GRPC_VERBOSITY") == nullptr) {  // NOLINT(concurrency-mt-unsafe)
      gpr_set_log_function([](gpr_log_func_args*) {});
    }
    // Never undone, or each reconnection would stop and start gRPC's threads.
    grpc_init();
  });
}

Result<Connection> Connection::Open(const Endpoint& endpoint, unsigned turn) {
  MUSTER_ASSIGN(const Target target, Resolve(endpoint, turn));
  PrepareGrpc();
  MUSTER_ASSIGN(const auto credentials, Credentials(target));

  Connection connection;
  connection.channel_ =
      grpc::CreateCustomChannel(target.address.uri, credentials, ChannelArguments(kPatient));
  connection.address_ = target.address.host_and_port;
  if (!target.token.empty()) connection.authorization_ = "Bearer " + target.token;
  connection.partition_ = target.partition;
  return connection;
}

Result<Connection> Connection::OpenToPeer(const Endpoint& endpoint) {
  Target target{.tls_ca = endpoint.tls_ca,
                .tls_client_cert = endpoint.tls_client_cert,
                .tls_client_key = endpoint.tls_client_key};
  MUSTER_ASSIGN(target.address, ParseAddress(endpoint.server));
  target.tls = target.address.scheme == Address::Scheme::kTls ||
               (target.address.scheme == Address::Scheme::kUnstated &&
                !(target.tls_ca.empty() && target.tls_client_cert.empty()));
  PrepareGrpc();
  MUSTER_ASSIGN(const auto credentials, Credentials(target));

  Connection connection;
  connection.channel_ =
      grpc::CreateCustomChannel(target.address.uri, credentials, ChannelArguments(kWary));
  connection.address_ = target.address.host_and_port;
  if (!endpoint.token.empty()) connection.authorization_ = "Bearer " + endpoint.token;
  connection.partition_ = endpoint.partition;
  return connection;
}

void Connection::Authorize(grpc::ClientContext& context) const {
  if (!authorization_.empty()) context.AddMetadata("authorization", authorization_);
  if (!partition_.empty()) context.AddMetadata("muster-partition", partition_);
}

Error Connection::Explain(const grpc::Status& status, const grpc::ClientContext& context) const {
  const std::string& message = status.error_message();
  const auto error = [&](Code code, std::string_view what) {
    return Error{.code = code, .message = fmt::format("the server at {} {}", address_, what)};
  };
  switch (status.error_code()) {
    // A server that stops in the middle of a call shows as any of these three.
    case grpc::UNAVAILABLE:
    case grpc::CANCELLED:
    case grpc::UNKNOWN:
      return error(Code::kUnavailable, fmt::format("is unavailable ({})", InnermostCause(message)));
    case grpc::UNAUTHENTICATED:
      return error(Code::kUnauthenticated,
                   fmt::format("{}: set --token or MUSTER_TOKEN to one from "
                               "`muster token create`, or to the one in its server.json",
                               authorization_.empty() ? "needs a token" : "refused the token"));
    case grpc::UNIMPLEMENTED:
      return error(Code::kInternal, "does not know this call: it is older, or is not Muster");
    case grpc::ABORTED:
    case grpc::OUT_OF_RANGE: return {.code = Code::kConflict, .message = message};
    default:
      return {.code = static_cast<Code>(status.error_code()),
              .message = message,
              .retry_after = RetryHint(context)};
  }
}

}  // namespace muster::client
