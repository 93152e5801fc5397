#include "crowd.h"

#include <deque>
#include <functional>

#include <grpcpp/channel.h>

#include "base/clock.h"
#include "base/random.h"
#include "client/connection.h"
#include "client/worker/holdings.h"
#include "muster/v1/work.grpc.pb.h"

namespace muster::bench {
namespace {

using namespace std::chrono_literals;
using Completion = std::function<void(bool ok)>;

constexpr Duration kRound = 50ms;

Duration Between(Duration least, Duration most) {
  return least + Duration(RandomNumber() % (most - least).count());
}

v1::Hello CrowdHello(std::uint32_t number) {
  v1::Hello hello;
  hello.set_name(fmt::format("crowd-{}", number));
  hello.set_incarnation(1);
  hello.mutable_capacity()->set_cpu_millis(1000);
  hello.add_handlers(Crowd::kHandler);
  return hello;
}

// False if nothing came by then.
bool CompleteOne(grpc::CompletionQueue& queue, MonoTime until) {
  void* tag = nullptr;
  bool ok = false;
  const auto deadline = std::chrono::system_clock::now() + (until - MonoNow());
  if (queue.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
  (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
  return true;
}

}  // namespace

class Crowd::Member {
 public:
  Member(Crowd& crowd, grpc::CompletionQueue& queue, std::uint32_t number)
      : crowd_(crowd), queue_(queue), holdings_(CrowdHello(number), {}) {}

  void Tend(MonoTime now) {
    if (task_ && now >= ends_at_) {
      v1::Report report;
      report.set_attempt(Number(std::exchange(task_, nullptr)->attempt));
      holdings_.OnFinished(std::move(report), now);
      ++crowd_.finished_;
    }
    if (holdings_.CanStart(now)) {
      task_ = holdings_.Start(now);
      ends_at_ = now + Between(10s, 30s);
    }
    if (!context_ && now >= retry_at_) Connect(now);
    if (!can_write_ || holdings_.NextMessageAt(now) > now) return;
    can_write_ = false;
    stream_->Write(*holdings_.TakeMessage(now), Then([this] { can_write_ = true; }));
  }

  void Hang() {
    retry_at_ = MonoTime::max();
    if (context_) context_->TryCancel();
  }
  [[nodiscard]] bool is_quiet() const { return pending_ == 0; }

 private:
  void Connect(MonoTime now) {
    retry_at_ = now + Between(1s, 2s);  // As a real worker that has been kept waiting.
    const Result<client::Connection> connection = client::Connection::Open({});
    if (!connection) return;
    connection->Authorize(context_.emplace());
    stream_ = v1::Work::NewStub(connection->channel())->AsyncSync(&*context_, &queue_, Then([this] {
      holdings_.OnConnected();
      can_write_ = true;
      Listen();
    }));
  }

  void Listen() {
    stream_->Read(&incoming_, Then([this] {
      if (!std::exchange(is_answered_, true)) ++crowd_.connected_;
      holdings_.Receive(incoming_);
      Listen();
    }));
  }

  Completion* Then(std::function<void()> next) {
    ++pending_;
    return new Completion([this, next = std::move(next)](bool ok) {
      --pending_;
      is_broken_ |= !ok;
      if (is_broken_) {
        Drop();
        return;
      }
      next();
      Tend(MonoNow());
    });
  }

  void Drop() {
    can_write_ = false;
    if (pending_ > 0) return;
    if (std::exchange(is_answered_, false)) --crowd_.connected_;
    holdings_.OnDisconnected();
    stream_.reset();
    context_.reset();
    is_broken_ = false;
  }

  Crowd& crowd_;
  grpc::CompletionQueue& queue_;
  client::Holdings holdings_;
  client::TaskPtr task_;
  MonoTime ends_at_;

  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::WorkerMessage, v1::ServerMessage>> stream_;
  v1::ServerMessage incoming_;
  MonoTime retry_at_;
  int pending_ = 0;
  bool can_write_ = false;
  bool is_answered_ = false;
  bool is_broken_ = false;
};

Crowd::Crowd(std::uint32_t size)
    : thread_([this, size](const std::stop_token& stop) { Run(stop, size); }) {}

void Crowd::Run(const std::stop_token& stop, std::uint32_t size) {
  grpc::CompletionQueue queue;
  std::deque<Member> members;
  for (std::uint32_t number = 0; number < size; ++number)
    members.emplace_back(*this, queue, number);
  while (!stop.stop_requested()) {
    const MonoTime now = MonoNow();
    for (Member& member : members) member.Tend(now);
    const MonoTime next = MonoNow() + kRound;
    while (MonoNow() < next && CompleteOne(queue, next)) {
    }
  }
  for (Member& member : members) member.Hang();
  for (const Member& member : members) {
    while (!member.is_quiet()) CompleteOne(queue, MonoNow() + kRound);
  }
}

}  // namespace muster::bench
