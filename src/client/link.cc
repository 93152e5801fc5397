#include "client/link.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/random.h"
#include "client/sleep.h"

namespace muster::client {
namespace {

constexpr Duration kFirstPause = std::chrono::milliseconds(20);
constexpr Duration kMaxPause = std::chrono::seconds(1);
// A call that lasted this long had a working server, even if it had nothing to say.
constexpr Duration kHealthyCall = std::chrono::seconds(5);

// Between half and all of it, so that clients do not all return at once.
Duration Jittered(Duration pause) {
  return pause / 2 + Duration(RandomNumber() % (pause.count() / 2));
}

}  // namespace

Result<std::unique_ptr<Call>> Link::TryStart(const std::string& method, const Message& first,
                                             Call::More more) {
  Result<Connection> connection = Connect();
  if (!connection) {
    OnUnreachable(connection.error());
    return std::unexpected(std::move(connection).error());
  }
  std::unique_ptr<Call> call = Call::Open(*connection, method, options_.stop);
  // A server may answer before it has read everything, which fails the write but not the call.
  if (!call->Write(first, more) && !call->HasMessage()) {
    const Error error = call->FinishEarly();
    connection->IsUp() ? OnReached() : OnUnreachable(error);
    return std::unexpected(error);
  }
  OnReached();
  return call;
}

std::chrono::milliseconds Link::patience() const {
  const std::scoped_lock lock(mutex_);
  return server_ == Server::kNeverReached ? options_.first_patience : options_.patience;
}

Result<Connection> Link::Connect() {
  const std::scoped_lock lock(mutex_);
  if (!connection_ || connection_->ShouldMove()) {
    MUSTER_ASSIGN(connection_, Connection::Open(options_.endpoint, options_.stop));
  }
  return *connection_;
}

void Link::OnReached() {
  std::unique_lock lock(mutex_);
  const bool was_lost = std::exchange(server_, Server::kReached) == Server::kLost;
  lock.unlock();
  if (was_lost && options_.on_server_back) options_.on_server_back();
}

void Link::OnUnreachable(const Error& error) {
  std::unique_lock lock(mutex_);
  connection_.reset();
  if (error.code != Code::kUnavailable || server_ != Server::kReached) return;
  server_ = Server::kLost;
  lock.unlock();
  if (options_.on_server_lost) options_.on_server_lost(error);
}

Result<std::unique_ptr<Call>> Retrier::Start(const Message& first, Call::More more) {
  while (true) {
    Result<std::unique_ptr<Call>> call = link_.TryStart(method_, first, more);
    if (call) {
      connected_at_ = MonoNow();
      return call;
    }
    MUSTER_TRY(WaitOut(std::move(call).error()));
  }
}

Result<> Retrier::WaitOut(Error error) {
  if (error.code != Code::kUnavailable) return std::unexpected(std::move(error));
  const MonoTime now = MonoNow();
  if (connected_at_ && now - *connected_at_ >= kHealthyCall) Reset();
  connected_at_.reset();
  if (!outage_) outage_ = {.began = now, .pause = kFirstPause};
  if (ToMillis(now - outage_->began) >= link_.patience().count()) {
    Reset();
    return std::unexpected(std::move(error));
  }
  const Duration pause = std::exchange(outage_->pause, std::min(outage_->pause * 2, kMaxPause));
  if (!SleepUnlessStopped(Jittered(pause), link_.stop())) return Fail(Code::kCancelled, "stopped");
  return {};
}

}  // namespace muster::client
