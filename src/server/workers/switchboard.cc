#include "server/workers/switchboard.h"

#include <atomic>
#include <deque>

#include "server/workers/reports.h"

namespace muster::server {
namespace {

// A worker is held back while this many of its messages await their commit, or its reading.
constexpr std::size_t kMaxInFlight = 16;

template <typename Action>
engine::CommandPtr Tell(
    Action action, std::function<void(const Result<>&)> answer = [](const Result<>&) {}) {
  return engine::MakeCommand(
      [action = std::move(action)](engine::Partition& partition) mutable -> Result<> {
        action(partition.core());
        return {};
      },
      std::move(answer));
}

bool OnlyAcknowledge(const core::Orders& orders) {
  return orders.assignments.empty() && orders.recall.empty() && orders.stop.empty() &&
         orders.abandon.empty() && !orders.lease && !orders.close;
}

}  // namespace

class Switchboard::Line final : public WorkerConversation,
                                public std::enable_shared_from_this<Line> {
 public:
  Line(Switchboard& board, SessionId session, Wake wake, std::string host)
      : board_(board), session_(session), wake_(std::move(wake)), host_(std::move(host)) {}

  bool WantsInput() override {
    const std::scoped_lock lock(mutex_);
    return !ending_ && uncommitted_ < kMaxInFlight && outbox_.size() < kMaxInFlight;
  }

  void OnInput(v1::WorkerMessage& message) override {
    Result<core::Sync> sync = ReadSync(message, !std::exchange(greeted_, true));
    if (!sync) {
      End(sync.error());
      return;
    }
    if (sync->hello) remembers_spec_ = message.hello().remembers_spec();
    if (sync->hello && sync->hello->profile.address.empty()) sync->hello->profile.address = host_;
    {
      const std::scoped_lock lock(mutex_);
      ++uncommitted_;
      if (!message.unhurried()) hurried_ = message.sequence();
    }
    board_.post_(Tell(
        [session = session_, sync = *std::move(sync)](core::Core& core) mutable {
          core.OnSync(session, std::move(sync));
        },
        [self = shared_from_this()](const Result<>& committed) { self->OnCommitted(committed); }));
  }

  // A worker that has closed its side can renew no lease. What it sent is still answered.
  void OnEndOfInput() override {
    const std::scoped_lock lock(mutex_);
    input_ended_ = true;
    if (withheld_ > 0 && !ending_)
      outbox_.emplace_back().set_acknowledged(std::exchange(withheld_, 0));
  }

  bool TakeOutput(v1::ServerMessage& message) override {
    const std::scoped_lock lock(mutex_);
    if (outbox_.empty()) return false;
    message = std::move(outbox_.front());
    outbox_.pop_front();
    return true;
  }

  std::optional<Result<>> Ending() override {
    const std::scoped_lock lock(mutex_);
    if (!outbox_.empty()) return std::nullopt;
    if (!ending_ && input_ended_ && uncommitted_ == 0) {
      return Fail(Code::kUnavailable, "the worker closed its stream without leaving");
    }
    return ending_;
  }

  void OnClosed() override {
    {
      const std::scoped_lock lock(board_.mutex_);
      board_.lines_.erase(session_);
    }
    board_.post_(Tell([session = session_](core::Core& core) { core.OnDisconnect(session); }));
  }

  // Nothing follows an ending: a later message could acknowledge what was never stored.
  void Queue(std::vector<v1::ServerMessage> messages, std::optional<Result<>> ending) {
    const std::scoped_lock lock(mutex_);
    if (ending_) return;
    if (!messages.empty()) {
      v1::ServerMessage& first = messages.front();
      first.set_acknowledged(std::max(first.acknowledged(), std::exchange(withheld_, 0)));
      sent_ = std::max(sent_, first.acknowledged());
    }
    std::ranges::move(messages, std::back_inserter(outbox_));
    ending_ = std::move(ending);
  }

  // Returns whether the acknowledgement can wait for the next message.
  bool Withhold(std::uint64_t sequence) {
    const std::scoped_lock lock(mutex_);
    if (hurried_ > sent_ || input_ended_) return false;
    withheld_ = std::max(withheld_, sequence);
    return true;
  }

  [[nodiscard]] bool remembers_spec() const { return remembers_spec_; }
  void Flush() const { wake_(); }

  void End(const Error& cause) {
    Queue({}, std::unexpected(cause));
    Flush();
  }

 private:
  void OnCommitted(const Result<>& committed) {
    {
      const std::scoped_lock lock(mutex_);
      --uncommitted_;
    }
    if (committed) {
      board_.to_acknowledge_.push_back(shared_from_this());
    } else {
      End(committed.error());
    }
  }

  Switchboard& board_;
  const SessionId session_;
  const Wake wake_;
  const std::string host_;
  bool greeted_ = false;
  std::atomic<bool> remembers_spec_ = false;

  std::mutex mutex_;
  std::deque<v1::ServerMessage> outbox_;
  std::size_t uncommitted_ = 0;
  // Sequences: the last that asked for a prompt acknowledgement, the last that has had one, and the
  // last that is owed one.
  std::uint64_t hurried_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t withheld_ = 0;
  bool input_ended_ = false;
  std::optional<Result<>> ending_;
};

std::shared_ptr<WorkerConversation> Switchboard::Open(WorkerConversation::Wake wake,
                                                      std::string host) {
  const std::scoped_lock lock(mutex_);
  const SessionId session = TakeNext(next_session_);
  return lines_[session] = std::make_shared<Line>(*this, session, std::move(wake), std::move(host));
}

std::shared_ptr<Switchboard::Line> Switchboard::Find(SessionId session) {
  const std::scoped_lock lock(mutex_);
  const auto line = lines_.find(session);
  return line == lines_.end() ? nullptr : line->second;
}

// Grants that do not reach a worker need no care here: its next hello shows that it lacks them.
void Switchboard::Dispatch(const store::Writes& writes) {
  writer_.Learn(writes);
  for (const core::Orders& orders : writes.changes.orders) {
    const std::shared_ptr<Line> line = Find(orders.session);
    if (!line) continue;
    // An acknowledgement would also renew the lease of a worker that has just been told it is lost.
    if (orders.close && !*orders.close) {
      line->End(orders.close->error());
      continue;
    }
    if (OnlyAcknowledge(orders) && line->Withhold(orders.acknowledged)) continue;
    Result<OrderWriter::Written> written = writer_.Write(orders, line->remembers_spec());
    if (!written) {
      line->End(written.error());
      continue;
    }
    line->Queue(std::move(written->messages), orders.close);
    if (orders.assignments.empty()) {
      to_acknowledge_.push_back(line);
    } else {
      line->Flush();
    }
    for (OrderWriter::Unsent& unsent : written->unsent) {
      post_(Tell([unsent = std::move(unsent)](core::Core& core) {
        core.FailUnsent(unsent.job, unsent.grant.task, unsent.grant.attempt, unsent.why);
      }));
    }
  }
}

void Switchboard::Acknowledge() {
  for (const auto& line : std::exchange(to_acknowledge_, {})) line->Flush();
}

void Switchboard::Reset(const Error& cause) {
  std::unique_lock lock(mutex_);
  const auto lines = lines_;
  lock.unlock();
  for (const auto& [session, line] : lines) line->End(cause);
}

}  // namespace muster::server
