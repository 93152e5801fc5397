#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "worker/staging/effort.h"

namespace muster::staging {

// Runs jobs in order, so many at a time, on threads that it starts only when it needs them.
class Stage {
 public:
  struct Job {
    std::stop_token stop;
    std::function<Result<>(Effort&)> work;
    // Called once. After a failure the work may not have returned yet, or may never have begun.
    std::function<void(Result<>)> done;
  };

  Stage(const Deadline& deadline, unsigned width) : deadline_(deadline), width_(width) {}
  ~Stage() { Close(); }

  // Stops what is running, and waits for it. No other job ever begins.
  void Close();

  void Add(Job job);
  // The watchdog. It fails the jobs that have stalled or been stopped, without waiting for their
  // threads, and gives their places to others.
  void Patrol();

 private:
  struct Entry {
    Job job;
    std::optional<Effort> effort;  // Once it has begun.
  };
  using EntryPtr = std::shared_ptr<Entry>;

  void Run();
  void Staff();
  [[nodiscard]] std::size_t Startable() const;

  const Deadline& deadline_;
  const unsigned width_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<EntryPtr> waiting_;
  std::vector<EntryPtr> running_;
  std::size_t spare_threads_ = 0;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace muster::staging
