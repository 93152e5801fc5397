#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "client/worker/executor.h"
#include "client/worker/holdings.h"

namespace muster::client {

// Holdings, with the threads that move its tasks through their stages. Any thread may call it.
class Pipeline {
 public:
  Pipeline(const WorkerOptions& options, std::unique_ptr<Executor> executor);
  // Abandons what is still running, and waits for it to end.
  ~Pipeline();

  // Lets `action` use the holdings, then wakes whichever threads have work as a result.
  template <typename Action>
  void With(Action action) {
    std::unique_lock lock(mutex_);
    action(holdings_);
    WakeAndUnlock(lock);
  }

  void Receive(v1::ServerMessage& message);
  // Writes each message as it falls due, one at a time but from any thread, until the stream is
  // down or silent, or it is time to give up. `cancel` must then end any write that is stuck.
  using Write = std::function<void(const v1::WorkerMessage&)>;
  void Send(const Write& write, const std::function<void()>& cancel);
  // Sleeps between attempts to connect. Returns false as soon as there is no point in another.
  bool Rest(Duration duration);

  void Drain();
  void Stop();

 private:
  void Fetch(const TaskPtr& task);
  void RunTasks();
  void WakeAndUnlock(std::unique_lock<std::mutex>& lock);
  bool ClaimRunner(MonoTime now);
  bool WriteIfDue(std::unique_lock<std::mutex>& lock, MonoTime now);
  void SleepAsSender(std::unique_lock<std::mutex>& lock, MonoTime until);

  std::unique_ptr<Executor> owned_executor_;
  Executor& executor_;
  const Executor::Deliver deliver_;

  std::mutex mutex_;
  Holdings holdings_;
  bool closing_ = false;
  bool stopping_ = false;
  MonoTime give_up_at_ = MonoTime::max();  // On a server that is away, once all has been stopped.

  const Write* write_ = nullptr;  // During Send.
  bool is_writing_ = false;
  bool awaits_report_ = false;  // Receive does.
  std::condition_variable has_written_;

  std::condition_variable can_run_;
  std::condition_variable can_send_;
  MonoTime sender_wakes_at_ = MonoTime::min();
  std::size_t idle_runners_ = 0;
  bool runner_coming_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace muster::client
