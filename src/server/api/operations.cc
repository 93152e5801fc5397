#include "server/api/operations.h"

#include <atomic>
#include <mutex>

namespace muster::server {
namespace {

using google::longrunning::Operation;

template <typename Request>
class OperationCall final : public OperationConversation<Request>,
                            public reapi::Stream,
                            public std::enable_shared_from_this<OperationCall<Request>> {
 public:
  OperationCall(reapi::Farm& farm, reapi::Asker asker, std::function<void()> wake)
      : farm_(farm), asker_(std::move(asker)), wake_(std::move(wake)) {}

  bool WantsInput() override { return !has_asked_; }
  void OnInput(Request& request) override {
    has_asked_ = true;
    farm_.Serve(std::move(asker_), std::move(request), this->shared_from_this());
  }
  void OnEndOfInput() override {
    google::rpc::Status status;
    status.set_code(std::to_underlying(Code::kInvalid));
    status.set_message("the call has no request that can be read");
    End(status);
  }

  bool TakeOutput(Operation& operation) override {
    const std::scoped_lock lock(mutex_);
    if (!unsent_) return false;
    operation = *std::exchange(unsent_, std::nullopt);
    return true;
  }
  std::optional<Result<>> Ending() override {
    const std::scoped_lock lock(mutex_);
    if (!ending_ || unsent_) return std::nullopt;
    if (ending_->code() == 0) return Result<>();
    return Fail(static_cast<Code>(ending_->code()), ending_->message());
  }
  std::string EndingDetails() override {
    const std::scoped_lock lock(mutex_);
    return ending_ && !ending_->details().empty() ? ending_->SerializeAsString() : "";
  }
  void OnClosed() override { is_gone_ = true; }

  void Send(Operation operation) override {
    std::unique_lock lock(mutex_);
    if (ending_) return;
    if (operation.done()) ending_.emplace();
    unsent_ = std::move(operation);
    lock.unlock();
    wake_();
  }
  void End(const google::rpc::Status& status) override {
    std::unique_lock lock(mutex_);
    if (!ending_) ending_ = status;
    lock.unlock();
    wake_();
  }
  [[nodiscard]] bool IsGone() const override { return is_gone_; }

 private:
  reapi::Farm& farm_;
  reapi::Asker asker_;
  const std::function<void()> wake_;
  std::atomic<bool> has_asked_ = false;
  std::atomic<bool> is_gone_ = false;

  std::mutex mutex_;
  std::optional<Operation> unsent_;
  std::optional<google::rpc::Status> ending_;
};

}  // namespace

template <typename Request>
std::shared_ptr<OperationConversation<Request>> OpenOperation(
    reapi::Farm& farm, reapi::Asker asker, typename OperationConversation<Request>::Wake wake) {
  return std::make_shared<OperationCall<Request>>(farm, std::move(asker), std::move(wake));
}

template std::shared_ptr<OperationConversation<re::ExecuteRequest>>
OpenOperation<re::ExecuteRequest>(reapi::Farm&, reapi::Asker, std::function<void()>);
template std::shared_ptr<OperationConversation<re::WaitExecutionRequest>>
OpenOperation<re::WaitExecutionRequest>(reapi::Farm&, reapi::Asker, std::function<void()>);

}  // namespace muster::server
