#include "server/http/crew.h"

#include <system_error>
#include <thread>
#include <utility>

#include "base/log.h"

namespace muster::server {
namespace {

constexpr std::size_t kMostThreads = 2048;
constexpr auto kIdleTime = std::chrono::seconds(10);

// It holds one part at a time, so a slow reader costs nothing but the thread.
class Pipe final : public Outlet {
 public:
  explicit Pipe(Reply::Wake wake) : wake_(std::move(wake)) {}

  bool Put(HttpPart part) override {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return !part_ || is_closed_; });
    if (is_closed_) return false;
    part_ = std::move(part);
    has_begun_ = true;
    lock.unlock();
    wake_();
    return true;
  }
  bool IsAbandoned() override {
    const std::scoped_lock lock(mutex_);
    return is_closed_;
  }
  // For the thread that puts.
  [[nodiscard]] bool HasBegun() const { return has_begun_; }
  std::optional<HttpPart> Take() {
    const std::scoped_lock lock(mutex_);
    has_room_.notify_one();
    return std::exchange(part_, std::nullopt);
  }
  void Close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    has_room_.notify_one();
  }

 private:
  const Reply::Wake wake_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::optional<HttpPart> part_;
  bool has_begun_ = false;
  bool is_closed_ = false;
};

// What one request brings about, such as a want of memory, must not end the server.
void Attend(const std::function<void(Outlet&)>& call, Pipe& outlet) {
  try {
    call(outlet);
  } catch (const std::exception& error) {
    Warn("an HTTP call failed: {}", error.what());
    HttpPart failure =
        Refuse({.code = Code::kInternal, .message = "the call failed; see the server's log"});
    if (outlet.HasBegun()) failure = {.next = HttpPart::Next::kBreak};
    outlet.Put(std::move(failure));
  }
}

class PipeEnd final : public Reply {
 public:
  explicit PipeEnd(std::shared_ptr<Pipe> pipe) : pipe_(std::move(pipe)) {}
  ~PipeEnd() override { pipe_->Close(); }
  std::optional<HttpPart> Take() override { return pipe_->Take(); }

 private:
  const std::shared_ptr<Pipe> pipe_;
};

}  // namespace

Crew::~Crew() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  has_chores_.notify_all();
  all_gone_.wait(lock, [&] { return threads_ == 0; });
}

std::unique_ptr<Reply> Crew::Run(std::function<void(Outlet&)> call, Reply::Wake wake) {
  const auto pipe = std::make_shared<Pipe>(std::move(wake));
  if (!Assign([call = std::move(call), pipe] { Attend(call, *pipe); })) {
    pipe->Put(Refuse(Fail(Code::kExhausted,
                          "too many calls are under way, such as logs that are followed: the limit "
                          "is {}; try again",
                          kMostThreads)
                         .error()));
  }
  return std::make_unique<PipeEnd>(pipe);
}

bool Crew::Assign(std::function<void()> chore) {
  const std::scoped_lock lock(mutex_);
  if (idle_ <= chores_.size()) {
    if (threads_ == kMostThreads) return false;
    try {
      std::thread([this] { Work(); }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++threads_;
    ++idle_;
  }
  chores_.push_back(std::move(chore));
  has_chores_.notify_one();
  return true;
}

void Crew::Work() {
  std::unique_lock lock(mutex_);
  while (has_chores_.wait_for(lock, kIdleTime, [&] { return is_stopping_ || !chores_.empty(); }) &&
         !chores_.empty()) {
    std::function<void()> chore = std::move(chores_.front());
    chores_.pop_front();
    --idle_;
    lock.unlock();
    std::exchange(chore, nullptr)();
    lock.lock();
    ++idle_;
  }
  --idle_;
  if (--threads_ == 0) all_gone_.notify_one();
}

}  // namespace muster::server
