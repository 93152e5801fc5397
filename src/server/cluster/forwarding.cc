#include "server/cluster/forwarding.h"

#include <utility>

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message_lite.h>

#include "server/api/backend.h"
#include "server/api/bell.h"

namespace muster::server {
namespace {

Result<> Carry(Relay& relay, Bell& bell, const Exchange& exchange) {
  for (std::string message; !exchange.is_abandoned();) {
    if (relay.TakeOutput(message)) {
      if (!exchange.write(message)) break;
    } else if (const std::optional<Result<>> ending = relay.Ending()) {
      return *ending;
    } else if (!relay.WantsInput()) {
      bell.Wait(kAbandonCheck);
    } else if (exchange.read(message)) {
      relay.OnInput(message);
    } else {
      relay.OnEndOfInput();
    }
  }
  return Fail(Code::kUnavailable, "the call has ended");
}

}  // namespace

const google::protobuf::MethodDescriptor& FindMethod(const google::protobuf::Descriptor& request,
                                                     bool is_stream) {
  const google::protobuf::MethodDescriptor* found = nullptr;
  const google::protobuf::FileDescriptor& file = *request.file();
  for (int service = 0; service < file.service_count(); ++service) {
    for (int index = 0; index < file.service(service)->method_count(); ++index) {
      const google::protobuf::MethodDescriptor* method = file.service(service)->method(index);
      if (method->input_type() != &request) continue;
      if (found == nullptr || method->client_streaming() == is_stream) found = method;
    }
  }
  MUSTER_CHECK(found != nullptr);
  return *found;
}

std::string MethodOf(const google::protobuf::Descriptor& request, bool is_stream) {
  const google::protobuf::MethodDescriptor& method = FindMethod(request, is_stream);
  return fmt::format("/{}/{}", method.service()->full_name(), method.name());
}

Exchange Exchange::Of(const google::protobuf::MessageLite& request,
                      google::protobuf::MessageLite& response) {
  return {
      .read =
          [&request, is_sent = false](std::string& bytes) mutable {
            return !std::exchange(is_sent, true) && request.SerializeToString(&bytes);
          },
      .write = [&response](const std::string& bytes) { return response.ParseFromString(bytes); }};
}

std::optional<Result<>> Forward(Relays& relays, const Route& route, const Envelope& envelope,
                                const Exchange& exchange) {
  const auto bell = std::make_shared<Bell>();
  const std::shared_ptr<Relay> relay = relays.Open(route, envelope, [bell] { bell->Ring(); });
  const Result<> ending = Carry(*relay, *bell, exchange);
  const bool is_unsent = relay->Ending() && !relay->has_begun();
  relay->OnClosed();
  if (is_unsent && route.moved.stop_requested()) return std::nullopt;
  return ending;
}

}  // namespace muster::server
