#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/gate.h"

namespace muster::engine {

// Runs a Gate on two threads: one owns the core, and the other commits while the next batch fills.
class Engine {
 public:
  Engine(store::Store& store, const core::Config& config, Outside& outside)
      : gate_(store, config, outside) {}
  ~Engine() { Stop(); }

  Result<> Start();
  // Commits what it has applied, and forgets its core. Every other command is refused, until it is
  // started again.
  void Stop();

  // From any thread. The command may be released before this returns.
  void Post(CommandPtr command);

  // Posts `apply`, and waits for its Result to be durable.
  template <typename Function>
  auto Call(Function apply, std::optional<std::size_t> new_work_bytes = std::nullopt) {
    using Value = std::invoke_result_t<Function, Partition&>;
    std::promise<Value> promise;
    std::future<Value> future = promise.get_future();
    Post(MakeCommand(
        std::move(apply),
        [promise = std::move(promise)](Value value) mutable {
          promise.set_value(std::move(value));
        },
        new_work_bytes));
    return future.get();
  }

  // Of the commits that wrote something, whether or not they succeeded.
  Histogram commit_times();

 private:
  Result<> Commit(const Batch& batch);
  void RunCore();
  void RunCommits();
  std::optional<Batch> AwaitBatch();
  // Returns false once it is time to stop.
  bool AwaitWork();
  void ApplyInbox();
  CommandPtr TakeNewWork();
  void Send(Batch batch);

  Gate gate_;

  std::mutex mutex_;
  std::condition_variable core_wake_;
  std::condition_variable commit_wake_;
  // Reports and heartbeats go before new work, so that a flood of it cannot end a lease.
  std::deque<CommandPtr> urgent_;
  std::deque<CommandPtr> new_work_;
  std::size_t new_work_bytes_ = 0;
  std::optional<Batch> to_commit_;
  std::optional<Result<>> committed_;
  bool is_releasing_ = false;  // On the commit thread, which the core must then not overtake.
  bool stopping_ = true;
  bool has_core_stopped_ = true;

  std::mutex times_mutex_;
  Histogram commit_times_;

  std::thread core_thread_;
  std::thread commit_thread_;
};

}  // namespace muster::engine
