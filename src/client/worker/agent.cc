// A worker's stream to its server, kept up for as long as the worker runs.
#include <algorithm>
#include <thread>

#include <grpcpp/channel.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "client/connection.h"
#include "client/worker/pipeline.h"
#include "muster/v1/work.grpc.pb.h"

namespace muster::client {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackoff = 20ms;
constexpr Duration kLongestBackoff = 2s;

bool IsIncurable(Code code) {
  return code == Code::kInvalid || code == Code::kNotFound || code == Code::kAlreadyExists ||
         code == Code::kUnauthenticated || code == Code::kPermissionDenied;
}

// So that a whole fleet does not return at the same instant.
Duration Jitter(Duration longest) {
  return longest / 2 + Duration(RandomNumber() % (longest.count() / 2 + 1));
}

class Agent final : public Worker {
 public:
  Agent(const WorkerOptions& options, std::unique_ptr<Executor> executor)
      : endpoint_(options.endpoint),
        name_(options.name),
        fleet_(options.fleet),
        fleet_patience_(options.fleet_patience),
        pipeline_(options, std::move(executor)) {}

  Result<> Run() override {
    while (true) {
      const Result<> ended = Converse();
      if (ended) {
        if (IsRetired()) Log("worker {} is retired by the fleet {}", name_, fleet_);
        return {};
      }
      if (IsIncurable(ended.error().code)) {
        pipeline_.With([](Holdings& holdings) { holdings.AbandonAll(); });
        return ended;
      }
      if (!lost_at_) {
        lost_at_ = MonoNow();
        Complain(ended.error());
      }
      if (IsForsaken(MonoNow() - *lost_at_)) {
        return Fail(Code::kUnavailable, "worker {} gives up after {} with no server: {}", name_,
                    FormatDuration(fleet_patience_), ended.error().message);
      }
      if (!pipeline_.Rest(Jitter(NextBackoff()))) return {};
    }
  }

  void Drain() override { pipeline_.Drain(); }
  void Stop() override { pipeline_.Stop(); }
  [[nodiscard]] const std::string& name() const override { return name_; }

 private:
  // Otherwise it was the worker that asked to leave.
  bool IsRetired() {
    bool is_leaving = false;
    pipeline_.With([&](const Holdings& holdings) { is_leaving = holdings.leaving(); });
    return !fleet_.empty() && !is_leaving;
  }

  // With its server gone for good, nobody would ever stop a fleet's worker.
  bool IsForsaken(Duration outage) {
    if (fleet_.empty() || ToMillis(outage) < fleet_patience_.count()) return false;
    bool is_empty = false;
    pipeline_.With([&](const Holdings& holdings) { is_empty = holdings.empty(); });
    return is_empty;
  }

  // A restarted server waits one lease for its workers, so several tries must fit in that.
  Duration NextBackoff() {
    Duration longest = kLongestBackoff;
    pipeline_.With([&](const Holdings& holdings) {
      if (holdings.lease() > 0s) longest = std::min(longest, holdings.lease() / 4);
    });
    return std::exchange(backoff_, std::min(2 * backoff_, longest));
  }

  void Complain(const Error& error) {
    if (std::exchange(complaint_, error.message) == error.message) return;
    Warn("worker {}: {}; it will keep trying", name_, error.message);
  }

  // In an outage, a cause such as an expired certificate shows only after the first error.
  Result<Connection> Connect() {
    Result<Connection> connection = Connection::Open(endpoint_);
    if (!connection && lost_at_ && !IsIncurable(connection.error().code))
      Complain(connection.error());
    return connection;
  }

  // One stream, to its end. Success means that the worker has left the pool.
  Result<> Converse() {
    MUSTER_ASSIGN(const Connection connection, Connect());
    grpc::ClientContext context;
    connection.Authorize(context);
    const auto stream = v1::Work::NewStub(connection.channel())->Sync(&context);

    pipeline_.With([](Holdings& holdings) { holdings.OnConnected(); });
    std::atomic<bool> is_over = false;
    std::thread reader([&] {
      for (v1::ServerMessage message; stream->Read(&message);) Receive(message, connection);
      is_over = true;
      pipeline_.With([](Holdings& holdings) { holdings.OnDisconnected(); });
    });
    // A write that fails needs no handling: the stream is broken, and the reader sees that too.
    const auto cancel = [&] {
      if (!is_over) context.TryCancel();
    };
    pipeline_.Send([&](const v1::WorkerMessage& message) { stream->Write(message); }, cancel);
    reader.join();

    const grpc::Status status = stream->Finish();
    if (status.ok()) return {};
    connection.NoteUnavailable();
    return std::unexpected(connection.Explain(status, context));
  }

  void Receive(v1::ServerMessage& message, const Connection& connection) {
    if (message.lease_ms() > 0) {
      Log("worker {} is connected to {}", name_, connection.address());
      backoff_ = kFirstBackoff;
      lost_at_.reset();
      complaint_.clear();
    }
    if (!message.abandon().empty()) {
      Warn("worker {} drops {} tasks that are no longer its own", name_, message.abandon_size());
    }
    pipeline_.Receive(message);
  }

  const Endpoint endpoint_;
  const std::string name_;
  const std::string fleet_;
  const std::chrono::milliseconds fleet_patience_;
  Pipeline pipeline_;
  Duration backoff_ = kFirstBackoff;
  std::optional<MonoTime> lost_at_;
  std::string complaint_;
};

}  // namespace

std::unique_ptr<Worker> MakeWorker(const WorkerOptions& options,
                                   std::unique_ptr<Executor> executor) {
  return std::make_unique<Agent>(options, std::move(executor));
}

}  // namespace muster::client
