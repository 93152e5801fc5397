#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/cluster/relay.h"

namespace google::protobuf {
class Descriptor;
class MessageLite;
class MethodDescriptor;
}  // namespace google::protobuf

// The two ways to use a Relay: from a thread that may block, and as a Conversation.
namespace muster::server {

// The call that takes this request, and its path. `is_stream` chooses where there are two.
const google::protobuf::MethodDescriptor& FindMethod(const google::protobuf::Descriptor& request,
                                                     bool is_stream);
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

// Gives messages to, and takes them from, one that deals in their bytes, as a Relay does.
template <typename In, typename Out>
class Serialized final : public Conversation<In, Out> {
 public:
  explicit Serialized(std::shared_ptr<ByteConversation> talk) : talk_(std::move(talk)) {}

  bool WantsInput() override { return talk_->WantsInput(); }
  void OnInput(In& message) override {
    std::string bytes = message.SerializeAsString();
    talk_->OnInput(bytes);
  }
  void OnEndOfInput() override { talk_->OnEndOfInput(); }
  bool TakeOutput(Out& message) override {
    std::string bytes;
    if (!talk_->TakeOutput(bytes)) return false;
    if (message.ParseFromString(bytes)) return true;
    talk_->OnClosed();
    return false;
  }
  std::optional<Result<>> Ending() override { return talk_->Ending(); }
  std::string EndingDetails() override { return talk_->EndingDetails(); }
  void OnClosed() override { talk_->OnClosed(); }

 private:
  const std::shared_ptr<ByteConversation> talk_;
};

}  // namespace muster::server
