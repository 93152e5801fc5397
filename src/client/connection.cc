#include "client/connection.h"

#include <charconv>
#include <cstdlib>
#include <mutex>

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "base/clock.h"
#include "client/dial.h"
#include "client/experience.h"

namespace muster::client {
namespace {

// While every server answers "unavailable", this keeps each try from costing a new connection.
constexpr Duration kShortestStay = std::chrono::milliseconds(500);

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
    // Debian's Abseil has this on, and so takes a global lock with every one of gRPC's.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // Never undone, or each reconnection would stop and start gRPC's threads.
    grpc_init();
  });
}

Connection::Connection(const Target& target, std::shared_ptr<grpc::Channel> channel)
    : channel_(std::move(channel)),
      address_(target.address.host_and_port),
      authorization_(target.token.empty() ? "" : "Bearer " + target.token),
      partition_(target.partition),
      opened_at_(MonoNow()) {}

Result<Connection> Connection::Open(const Endpoint& endpoint, const std::stop_token& stop) {
  MUSTER_ASSIGN(const std::vector<Target> targets, Resolve(endpoint));
  MUSTER_ASSIGN(Dialled dialled, Dial(targets, stop));
  Connection connection(dialled.target, std::move(dialled.channel));
  connection.has_others_ = targets.size() > 1;
  return connection;
}

Result<Connection> Connection::OpenToPeer(const Endpoint& endpoint) {
  MUSTER_ASSIGN(const std::vector<Target> targets, TargetsOf(endpoint));
  MUSTER_ASSIGN(auto channel, MakeChannel(targets.front(), Temper::kWary));
  return Connection(targets.front(), std::move(channel));
}

bool Connection::IsUp() const { return channel_->GetState(false) == GRPC_CHANNEL_READY; }

void Connection::NoteUnavailable() const {
  if (has_others_) Experience::Shared().NoteFailure(address_);
}

bool Connection::ShouldMove() const {
  return has_others_ && Experience::Shared().LastFailure(address_) >= opened_at_ &&
         (MonoNow() - opened_at_ >= kShortestStay || !IsUp());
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
