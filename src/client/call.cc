#include "client/call.h"

#include <deque>
#include <functional>
#include <utility>

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace muster::client {
namespace {

class GrpcCall final : public Call {
 public:
  GrpcCall(Connection connection, const std::string& method, std::stop_token stop)
      : connection_(std::move(connection)),
        stop_(std::move(stop)),
        on_stop_(stop_, [this] { context_.TryCancel(); }) {
    connection_.Authorize(context_);
    // The headers then leave with the first message, and starting is no operation to wait for.
    context_.set_initial_metadata_corked(true);
    stream_ = grpc::GenericStub(connection_.channel()).PrepareCall(&context_, method, &queue_);
    stream_->StartCall(nullptr);
  }

  ~GrpcCall() override {
    if (!finish_.ok) context_.TryCancel();
    while (read_.pending) CompleteOne();
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    MUSTER_CHECK(!queue_.Next(&tag, &ok));
  }

  bool Write(const std::string& message, More more) override {
    if (!write_.ok || !read_.ok) return false;
    const grpc::Slice slice(message);
    grpc::WriteOptions options;
    if (more == More::kNo) options.set_last_message();
    stream_->Write(grpc::ByteBuffer(&slice, 1), options, write_.Begin());
    while (write_.pending) Listen();
    return write_.ok;
  }

  bool Read(Message& message) override {
    while (inbox_.empty() && read_.ok) Listen();
    if (inbox_.empty()) return false;
    grpc::Slice slice;
    garbled_ = garbled_ || !inbox_.front().DumpToSingleSlice(&slice).ok() ||
               !message.ParseFromArray(slice.begin(), static_cast<int>(slice.size()));
    inbox_.pop_front();
    if (garbled_) context_.TryCancel();
    return !garbled_;
  }

  [[nodiscard]] bool HasMessage() const override { return !inbox_.empty(); }

  Result<> Finish() override {
    for (; read_.ok; inbox_.clear()) Listen();
    grpc::Status status;
    stream_->Finish(&status, finish_.Begin());
    while (finish_.pending) CompleteOne();
    if (garbled_) {
      return Fail(Code::kInternal, "cannot read the answer from {}", connection_.address());
    }
    if (status.ok()) return {};
    if (stop_.stop_requested()) return Fail(Code::kCancelled, "stopped");
    Error error = connection_.Explain(status, context_);
    if (error.code == Code::kUnavailable) connection_.NoteUnavailable();
    return std::unexpected(std::move(error));
  }

 private:
  struct Operation {
    bool pending = false;
    bool ok = true;  // How the last one ended.

    void* Begin() {
      pending = true;
      return this;
    }
  };

  // Waits for any operation, with a read among them.
  void Listen() {
    if (read_.ok && !read_.pending) stream_->Read(&incoming_, read_.Begin());
    CompleteOne();
  }

  void CompleteOne() {
    void* tag = nullptr;
    bool ok = false;
    MUSTER_CHECK(queue_.Next(&tag, &ok));
    *static_cast<Operation*>(tag) = {.pending = false, .ok = ok};
    if (tag == &read_ && ok) inbox_.emplace_back().Swap(&incoming_);
  }

  Connection connection_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::stop_token stop_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Operation write_;
  Operation read_;
  Operation finish_{.ok = false};
  grpc::ByteBuffer incoming_;
  std::deque<grpc::ByteBuffer> inbox_;
  bool garbled_ = false;
};

}  // namespace

std::unique_ptr<Call> Call::Open(Connection connection, const std::string& method,
                                 std::stop_token stop) {
  return std::make_unique<GrpcCall>(std::move(connection), method, std::move(stop));
}

}  // namespace muster::client
