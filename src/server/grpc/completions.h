#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include <grpcpp/completion_queue.h>

namespace muster::server {

// What every tag of a completion queue points to. Each is run once, and deleted.
using Completion = std::function<void(bool ok)>;

// Until the queue is shut down.
inline void RunCompletions(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
    const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
    (*completion)(ok);
  }
}

// Counts the streams that might still start an operation, which a closed queue would not survive.
class StreamCount {
 public:
  void Add(int change) {
    const std::scoped_lock lock(mutex_);
    count_ += change;
    if (count_ == 0) none_left_.notify_all();
  }
  void AwaitNone() {
    std::unique_lock lock(mutex_);
    none_left_.wait(lock, [&] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable none_left_;
  int count_ = 0;
};

}  // namespace muster::server
