#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>

#include "server/api/conversation.h"
#include "server/grpc/completions.h"

namespace muster::server {

// The status for an error, with its retry hint in the call's trailers.
inline grpc::Status ToStatus(const Result<>& result, grpc::ServerContext& context) {
  if (result) return grpc::Status::OK;
  const Error& error = result.error();
  if (error.code == Code::kExhausted) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(error.retry_after).count();
    context.AddTrailingMetadata("retry-after", std::to_string(std::max<std::int64_t>(seconds, 1)));
  }
  return {static_cast<grpc::StatusCode>(error.code), error.message};
}

// Carries a Conversation on a two-way gRPC stream, at no cost in threads.
//
// It uses a completion queue rather than the callback API. In gRPC 1.51 the threads behind that API
// sleep for 100 ms after each quiet second, and a task that arrived then would wait for them.
template <typename In, typename Out>
class Duplex : public std::enable_shared_from_this<Duplex<In, Out>> {
 public:
  using Stream = grpc::ServerAsyncReaderWriter<Out, In>;
  using Talk = Conversation<In, Out>;
  struct Method {
    StreamCount& streams;
    std::function<void(grpc::ServerContext*, Stream*, void* tag)> request;
    std::function<Result<std::shared_ptr<Talk>>(grpc::ServerContext&, typename Talk::Wake)> open;
  };

  // Takes the method's next call, and so on until the server shuts down.
  static void Listen(const Method& method) {
    method.streams.Add(+1);
    const std::shared_ptr<Duplex> self(new Duplex, [&streams = method.streams](Duplex* call) {
      delete call;
      streams.Add(-1);
    });
    // gRPC delivers this tag only for a call that has begun.
    auto* done = new Completion([weak = self->weak_from_this()](bool /*ok*/) {
      if (const auto call = weak.lock()) call->OnDone();
    });
    self->context_.AsyncNotifyWhenDone(done);
    method.request(&self->context_, &self->stream_, new Completion([self, done, &method](bool ok) {
      if (!ok) {
        delete done;
        return;
      }
      Listen(method);
      self->Begin(method);
    }));
  }

 private:
  // Begin, OnDone and every completion run on the queue's one thread. Pump runs on any.

  void Begin(const Method& method) {
    if (done_) return;
    self_ = this->shared_from_this();
    auto opened = method.open(context_, [weak = this->weak_from_this()] {
      if (const auto call = weak.lock()) call->Pump();
    });
    std::unique_lock lock(mutex_);
    if (!opened) {
      Finish(std::unexpected(opened.error()));
      return;
    }
    talk_ = *std::move(opened);
    lock.unlock();
    Pump();
  }

  void OnDone() {
    std::unique_lock lock(mutex_);
    done_ = true;
    const std::shared_ptr<Talk> talk = std::exchange(talk_, nullptr);
    lock.unlock();
    if (talk) talk->OnClosed();
    self_.reset();
  }

  void OnRead(bool ok) {
    if (talk_) ok ? talk_->OnInput(in_) : talk_->OnEndOfInput();
    std::unique_lock lock(mutex_);
    can_read_ = ok;
    lock.unlock();
    Pump();
  }

  void OnWritten(bool ok) {
    std::unique_lock lock(mutex_);
    can_write_ = ok;
    lock.unlock();
    Pump();
  }

  void Pump() {
    std::unique_lock lock(mutex_);
    if (!talk_) return;
    Out out;
    const bool writes = can_write_ && talk_->TakeOutput(out);
    if (writes) {
      can_write_ = false;
    } else if (const auto ending = can_write_ ? talk_->Ending() : std::nullopt) {
      Finish(*ending, talk_->EndingDetails());
    }
    if (can_read_ && !finishing_ && talk_->WantsInput()) {
      can_read_ = false;
      stream_.Read(&in_, Then(&Duplex::OnRead));
    }
    // The write ends at once, and its completion would only wait for the lock.
    lock.unlock();
    if (writes) stream_.Write(out, Then(&Duplex::OnWritten));
  }

  void Finish(const Result<>& result, const std::string& details = "") {
    can_write_ = false;
    finishing_ = true;
    const grpc::Status status = ToStatus(result, context_);
    stream_.Finish(grpc::Status(status.error_code(), status.error_message(), details),
                   new Completion([self = self_](bool /*ok*/) {}));
  }

  Completion* Then(void (Duplex::*next)(bool)) {
    return new Completion(std::bind_front(next, this->shared_from_this()));
  }

  grpc::ServerContext context_;
  Stream stream_{&context_};
  In in_;
  std::shared_ptr<Duplex> self_;  // Until the call is done.

  std::mutex mutex_;
  std::shared_ptr<Talk> talk_;
  bool can_read_ = true;
  bool can_write_ = true;
  bool finishing_ = false;
  bool done_ = false;
};

}  // namespace muster::server
