#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "client/call.h"
#include "client/connection.h"
#include "muster/client.h"

namespace muster::client {

// What a client's calls share: the connection, and what is known of the server. Thread-safe.
class Link {
 public:
  explicit Link(ClientOptions options) : options_(std::move(options)) {}

  // One try at opening a call and sending its first message.
  Result<std::unique_ptr<Call>> TryStart(const std::string& method, const Message& first,
                                         Call::More more);

  [[nodiscard]] std::chrono::milliseconds patience() const;
  [[nodiscard]] const std::stop_token& stop() const { return options_.stop; }

 private:
  enum class Server : std::uint8_t { kNeverReached, kReached, kLost };

  Result<Connection> Connect();
  void OnReached();
  void OnUnreachable(const Error& error);

  const ClientOptions options_;
  mutable std::mutex mutex_;
  std::optional<Connection> connection_;
  Server server_ = Server::kNeverReached;
};

// Carries one request, or one stream, across the times when the server is away.
class Retrier {
 public:
  Retrier(Link& link, std::string method) : link_(link), method_(std::move(method)) {}

  // Opens the call and sends its first message, waiting for a server.
  Result<std::unique_ptr<Call>> Start(const Message& first, Call::More more);
  // Pauses if the call that ended with `error` is worth starting again, and otherwise fails.
  Result<> WaitOut(Error error);
  // The server has shown that it works, so the next outage is a new one.
  void Reset() { outage_.reset(); }

 private:
  struct Outage {
    MonoTime began;
    Duration pause;
  };

  Link& link_;
  std::string method_;
  std::optional<MonoTime> connected_at_;
  std::optional<Outage> outage_;
};

}  // namespace muster::client
