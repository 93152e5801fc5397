// /v1/changes
#include <utility>

#include "server/access/revocable.h"
#include "server/http/calls.h"
#include "server/http/json.h"
#include "server/monitor/pulse.h"

namespace muster::server {
namespace {

// Every reader of a partition gets the same message, one after another on the door's thread.
const std::string& EventOfChanges(const std::string& message) {
  thread_local std::string last_message;
  thread_local std::string last_event;
  if (last_event.empty() || message != last_message) {
    v1::Changes changes;
    if (!changes.ParseFromString(message)) changes.set_missed(true);
    last_message = message;
    last_event = EventOf("", ToJson(changes));
  }
  return last_event;
}

class ChangeStream final : public Reply {
 public:
  ChangeStream(Site& site, HttpCall call, Wake wake)
      : site_(site), call_(std::move(call)), wake_(std::move(wake)) {}
  ~ChangeStream() override { Close(); }

  std::optional<HttpPart> Take() override {
    if (!talk_) {
      if (const Result<> opened = Open(); !opened) return Refuse(opened.error());
    }
    if (unsent_ && talk_->WantsInput()) {
      talk_->OnInput(*unsent_);
      unsent_.reset();
    } else if (!unsent_ && talk_->WantsInput()) {
      talk_->OnEndOfInput();
    }
    if (std::string message; talk_->TakeOutput(message)) {
      return HttpPart{.head = std::exchange(head_, std::nullopt),
                      .bytes = EventOfChanges(message),
                      .next = HttpPart::Next::kMore};
    }
    const std::optional<Result<>> ending = talk_->Ending();
    if (!ending) return std::nullopt;
    if (!head_ || *ending) {
      HttpPart last = LastEvent(*ending);
      last.head = head_;
      return last;
    }
    if (!moved_.stop_requested()) return Refuse(ending->error());
    Close();
    return Take();  // It has said nothing yet, so it can go to the new owner.
  }

 private:
  Result<> Open() {
    v1::WatchRequest request;
    for (const auto& [name, value] : call_.parameters) {
      MUSTER_TRY(MergeParameter(name, value, request));
    }
    unsent_ = request.SerializeAsString();
    const google::protobuf::Descriptor& type = *v1::WatchRequest::descriptor();
    const Knock knock = call_.KnockAs(type.name());
    MUSTER_ASSIGN(const Call call, Admit(site_, knock));
    moved_ = call.route.moved;
    if (call.route.is_here) {
      talk_ = std::make_shared<Revocable<std::string, std::string>>(
          call.backend.pulse.feed().Open(call.caller, wake_), call.caller, wake_);
    } else {
      talk_ = site_.relays->Open(call.route, EnvelopeOf(knock, call, MethodOf(type, false)), wake_);
    }
    return {};
  }

  void Close() {
    if (const auto talk = std::exchange(talk_, nullptr)) talk->OnClosed();
  }

  Site& site_;
  const HttpCall call_;
  const Wake wake_;
  std::shared_ptr<ByteConversation> talk_;
  std::stop_token moved_;
  std::optional<std::string> unsent_;  // The request.
  std::optional<HttpHead> head_ = HttpHead{.type = kEventStreamType};
};

}  // namespace

std::unique_ptr<Reply> OpenChanges(Site& site, const HttpCall& call, const Reply::Wake& wake) {
  return std::make_unique<ChangeStream>(site, call, wake);
}

}  // namespace muster::server
