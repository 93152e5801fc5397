#include "server/cluster/relay.h"

#include <mutex>
#include <optional>
#include <thread>

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/connection.h"
#include "server/grpc/completions.h"

namespace muster::server {
namespace {

std::string TextOf(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return {};
  return {slice.begin(), slice.end()};
}

// For the queue's thread.
void LogSeldom(const std::string& message) {
  thread_local MonoTime quiet_until;
  if (MonoNow() < quiet_until) return;
  quiet_until = MonoNow() + std::chrono::seconds(30);
  LogLine(Level::kWarning, message);
}

class GrpcRelay final : public Relay, public std::enable_shared_from_this<GrpcRelay> {
 public:
  GrpcRelay(Route route, std::string partition, Wake wake)
      : route_(std::move(route)), partition_(std::move(partition)), wake_(std::move(wake)) {}

  void Begin(const Envelope& envelope, grpc::CompletionQueue& queue) {
    const std::scoped_lock lock(mutex_);
    alarm_.Set(&queue, std::chrono::system_clock::now() + route_.patience,
               Then(&GrpcRelay::OnAlarm));
    if (route_.peer) {
      for (const auto& [name, value] : envelope.headers) context_.AddMetadata(name, value);
      context_.AddMetadata(kPartitionHeader, partition_);
      // A few refusals in a row fail a build, so the calls to a dead owner wait for its heir.
      context_.set_wait_for_ready(true);
      stream_ =
          grpc::GenericStub(route_.peer->channel()).PrepareCall(&context_, envelope.method, &queue);
      stream_->StartCall(Then(&GrpcRelay::OnStarted));
    }
    on_moved_.emplace(route_.moved, [this] { Cancel(); });
  }

  bool has_begun() override {
    const std::scoped_lock lock(mutex_);
    return has_begun_;
  }
  bool WantsInput() override {
    const std::scoped_lock lock(mutex_);
    return can_write_ && !is_finishing_;
  }
  void OnInput(std::string& message) override {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(can_write_, false) || is_finishing_) return;
    const grpc::Slice slice(message);
    stream_->Write(grpc::ByteBuffer(&slice, 1), Then(&GrpcRelay::OnWritten));
  }
  void OnEndOfInput() override {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(can_write_, false) || is_finishing_) return;
    stream_->WritesDone(new Completion([self = shared_from_this()](bool /*ok*/) {}));
  }
  bool TakeOutput(std::string& message) override {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(has_output_, false)) return false;
    message = TextOf(output_);
    stream_->Read(&output_, Then(&GrpcRelay::OnRead));
    return true;
  }
  std::optional<Result<>> Ending() override {
    const std::scoped_lock lock(mutex_);
    return ending_;
  }
  std::string EndingDetails() override {
    const std::scoped_lock lock(mutex_);
    return status_.error_details();
  }
  void OnClosed() override { Cancel(); }

 private:
  // The rest follows from the completions that this brings.
  void Cancel() {
    context_.TryCancel();
    alarm_.Cancel();
  }

  // These run on the queue's thread, with the mutex held.

  void OnAlarm(bool has_rung) {
    if (!stream_) {
      ending_ = Fail(Code::kUnavailable, "partition {} is between owners", partition_);
    } else if (has_rung && !has_begun_) {
      has_timed_out_ = true;
      context_.TryCancel();
    }
  }

  void OnStarted(bool ok) {
    alarm_.Cancel();
    has_begun_ = can_write_ = ok;
    if (ok) {
      stream_->Read(&output_, Then(&GrpcRelay::OnRead));
    } else {
      Finish();
    }
  }

  void OnWritten(bool ok) { can_write_ = ok; }

  void OnRead(bool ok) {
    has_output_ = ok;
    if (!ok) Finish();
  }

  void Finish() {
    is_finishing_ = true;
    stream_->Finish(&status_, Then(&GrpcRelay::OnFinished));
  }

  void OnFinished(bool /*ok*/) {
    if (status_.ok()) {
      ending_ = Result<>();
      return;
    }
    Error error = route_.peer->Explain(status_, context_);
    if (error.code != Code::kUnavailable) {
      error.code = static_cast<Code>(status_.error_code());
      error.message = status_.error_message();
    } else if (route_.moved.stop_requested()) {
      error.message = fmt::format("partition {} has changed hands", partition_);
    } else if (has_timed_out_) {
      error.message = fmt::format(
          "it cannot reach {}, which owns partition {}; check that "
          "server's --advertise, and the certificates of both",
          route_.peer->address(), partition_);
      LogSeldom(error.message);
    }
    ending_ = std::unexpected(std::move(error));
  }

  Completion* Then(void (GrpcRelay::*next)(bool)) {
    return new Completion([self = shared_from_this(), next](bool ok) {
      std::unique_lock lock(self->mutex_);
      ((*self).*next)(ok);
      lock.unlock();
      self->wake_();
    });
  }

  const Route route_;
  const std::string partition_;
  const Wake wake_;
  grpc::ClientContext context_;
  grpc::Alarm alarm_;

  std::mutex mutex_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer output_;
  grpc::Status status_;
  bool has_begun_ = false;
  bool has_timed_out_ = false;
  bool can_write_ = false;
  bool has_output_ = false;
  bool is_finishing_ = false;
  std::optional<Result<>> ending_;
  std::optional<std::stop_callback<std::function<void()>>> on_moved_;
};

class GrpcRelays final : public Relays {
 public:
  ~GrpcRelays() override {
    relays_.AwaitNone();
    queue_.Shutdown();
  }

  std::shared_ptr<Relay> Open(const Route& route, const Envelope& envelope,
                              Relay::Wake wake) override {
    relays_.Add(+1);
    const std::shared_ptr<GrpcRelay> relay(
        new GrpcRelay(route, envelope.partition, std::move(wake)), [this](GrpcRelay* over) {
          delete over;
          relays_.Add(-1);
        });
    relay->Begin(envelope, queue_);
    return relay;
  }

 private:
  grpc::CompletionQueue queue_;
  StreamCount relays_;
  std::jthread thread_{[this] { RunCompletions(queue_); }};
};

}  // namespace

std::unique_ptr<Relays> Relays::Start() {
  client::PrepareGrpc();
  return std::make_unique<GrpcRelays>();
}

}  // namespace muster::server
