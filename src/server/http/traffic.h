#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

namespace muster::server {

// What the HTTP door has seen, for the metrics.
class Traffic {
 public:
  using Responses = std::map<std::pair<std::string_view, unsigned>, std::int64_t>;

  // `route` must last for ever.
  void Count(std::string_view route, unsigned status) {
    const std::scoped_lock lock(mutex_);
    ++responses_[{route, status}];
  }
  Responses responses() {
    const std::scoped_lock lock(mutex_);
    return responses_;
  }
  std::atomic<std::int64_t>& connections() { return connections_; }

 private:
  std::mutex mutex_;
  Responses responses_;
  std::atomic<std::int64_t> connections_ = 0;
};

}  // namespace muster::server
