#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

namespace muster::bench {

// Many workers on one thread, each with a connection of its own to the server that the environment
// names. They keep the protocol by the library's own rules, and only pretend to run their tasks.
class Crowd {
 public:
  // The handler that they serve, in one slot each. A task takes 10 to 30 s.
  static constexpr const char* kHandler = "slow";

  explicit Crowd(std::uint32_t size);

  [[nodiscard]] std::int64_t connected() const { return connected_; }
  [[nodiscard]] std::int64_t finished() const { return finished_; }

 private:
  class Member;
  void Run(const std::stop_token& stop, std::uint32_t size);

  std::atomic<std::int64_t> connected_ = 0;
  std::atomic<std::int64_t> finished_ = 0;
  std::jthread thread_;
};

}  // namespace muster::bench
