#pragma once

#include <memory>
#include <string>

#include "base/result.h"
#include "muster/endpoint.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace muster::client {

// Call this before any other use of gRPC, as often as you like.
void PrepareGrpc();

// A channel to one server, with the credentials for it.
class Connection {
 public:
  // Resolves the endpoint afresh, since a restarted server may have a new port in server.json.
  // It does not wait for the server. Of several addresses it takes the `turn`th, going round.
  // kUnavailable if no server is known yet.
  static Result<Connection> Open(const Endpoint& endpoint, unsigned turn = 0);
  // From one server to another, at one address. It takes nothing from the environment or from
  // server.json, does not wait for the peer, and fails its calls within seconds if that freezes.
  static Result<Connection> OpenToPeer(const Endpoint& endpoint);

  [[nodiscard]] const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  [[nodiscard]] const std::string& address() const { return address_; }

  // Adds the token and the partition to a call.
  void Authorize(grpc::ClientContext& context) const;
  // A failed call as an Error, with its retry hint, and in plain words if the server is away.
  [[nodiscard]] Error Explain(const grpc::Status& status, const grpc::ClientContext& context) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::string address_;
  std::string authorization_;
  std::string partition_;
};

}  // namespace muster::client
