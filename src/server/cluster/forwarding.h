#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/cluster/relay.h"

namespace google::protobuf {
class Descriptor;
class MessageLite;
}  // namespace google::protobuf

// The two ways to use a Relay: from a thread that may block, and as a Conversation.
namespace muster::server {

// That of the call that takes this request. `is_stream` chooses where there are two.
std::string MethodOf(const google::protobuf::Descriptor& request, bool is_stream);

// The caller's side of a call that has a thread of its own. These may block.
struct Exchange {
  std::function<bool(std::string& request)> read;  // False at the end.
  std::function<bool(const std::string& response)> write;
  std::function<bool()> is_abandoned = [] { return false; };

  // With one request and one response, which must both outlive it.
  static Exchange Of(const google::protobuf::MessageLite& request,
                     google::protobuf::MessageLite& response);
};

// Nothing if the route changed before the call had begun, so that it should be routed again.
std::optional<Result<>> Forward(Relays& relays, const Route& route, const Envelope& envelope,
                                const Exchange& exchange);

template <typename In, typename Out>
class Forwarded final : public Conversation<In, Out> {
 public:
  explicit Forwarded(std::shared_ptr<Relay> relay) : relay_(std::move(relay)) {}

  bool WantsInput() override { return relay_->WantsInput(); }
  void OnInput(In& message) override {
    std::string bytes = message.SerializeAsString();
    relay_->OnInput(bytes);
  }
  void OnEndOfInput() override { relay_->OnEndOfInput(); }
  bool TakeOutput(Out& message) override {
    std::string bytes;
    if (!relay_->TakeOutput(bytes)) return false;
    if (message.ParseFromString(bytes)) return true;
    relay_->OnClosed();
    return false;
  }
  std::optional<Result<>> Ending() override { return relay_->Ending(); }
  std::string EndingDetails() override { return relay_->EndingDetails(); }
  void OnClosed() override { relay_->OnClosed(); }

 private:
  const std::shared_ptr<Relay> relay_;
};

}  // namespace muster::server
