#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "muster/endpoint.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace muster::client {

struct Target;

// Call this before any other use of gRPC, as often as you like.
void PrepareGrpc();

// A channel to one server, with the credentials for it.
class Connection {
 public:
  // Resolves the endpoint afresh, since a restarted server may have a new port in server.json.
  // With several addresses or TLS it waits, for a few seconds at most, to see which answers; if
  // none does, it is the calls that fail. kUnavailable if no server is known yet.
  static Result<Connection> Open(const Endpoint& endpoint, const std::stop_token& stop = {});
  // From one server to another, at one address. It takes nothing from the environment or from
  // server.json, does not wait for the peer, and fails its calls within seconds if that freezes.
  static Result<Connection> OpenToPeer(const Endpoint& endpoint);

  [[nodiscard]] const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  [[nodiscard]] const std::string& address() const { return address_; }

  // As far as it knows. After a failed call, it means that the failure was the server's answer.
  [[nodiscard]] bool IsUp() const;
  // Of several addresses, the whole process then prefers the others.
  void NoteUnavailable() const;
  // Whether that has happened, so that the next call should open another connection.
  [[nodiscard]] bool ShouldMove() const;

  // Adds the token and the partition to a call.
  void Authorize(grpc::ClientContext& context) const;
  // A failed call as an Error, with its retry hint, and in plain words if the server is away.
  [[nodiscard]] Error Explain(const grpc::Status& status, const grpc::ClientContext& context) const;

 private:
  Connection(const Target& target, std::shared_ptr<grpc::Channel> channel);

  std::shared_ptr<grpc::Channel> channel_;
  std::string address_;
  std::string authorization_;
  std::string partition_;
  MonoTime opened_at_;
  bool has_others_ = false;
};

}  // namespace muster::client
