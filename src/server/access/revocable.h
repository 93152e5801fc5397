#pragma once

#include <memory>
#include <stop_token>
#include <utility>

#include "server/access/caller.h"
#include "server/api/conversation.h"

namespace muster::server {

// Once its caller's token is revoked, a conversation carries nothing more either way, and ends.
template <typename In, typename Out>
class Revocable final : public Conversation<In, Out> {
 public:
  using Talk = Conversation<In, Out>;

  Revocable(std::shared_ptr<Talk> talk, Caller caller, const typename Talk::Wake& wake)
      : talk_(std::move(talk)), caller_(std::move(caller)), alarm_(caller_.revocation, wake) {}

  bool WantsInput() override { return IsValid() && talk_->WantsInput(); }
  void OnInput(In& message) override {
    if (IsValid()) talk_->OnInput(message);
  }
  void OnEndOfInput() override { talk_->OnEndOfInput(); }
  bool TakeOutput(Out& message) override { return IsValid() && talk_->TakeOutput(message); }
  std::optional<Result<>> Ending() override {
    if (IsValid()) return talk_->Ending();
    return caller_.CheckNotRevoked();
  }
  void OnClosed() override { talk_->OnClosed(); }
  std::string EndingDetails() override { return IsValid() ? talk_->EndingDetails() : ""; }

 private:
  [[nodiscard]] bool IsValid() const { return caller_.CheckNotRevoked().has_value(); }

  const std::shared_ptr<Talk> talk_;
  const Caller caller_;
  const std::stop_callback<typename Talk::Wake> alarm_;
};

}  // namespace muster::server
