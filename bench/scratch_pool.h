#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/result.h"
#include "muster/client.h"

namespace muster::bench {

// A program of this build, and its arguments.
using CommandLine = std::vector<std::string>;

// A server and one worker, each a process of its own, on a home in TMPDIR. They never outlive this
// process. Make it before any thread, since it takes over the stop signals.
class ScratchPool {
 public:
  ScratchPool();
  ScratchPool(const ScratchPool&) = delete;
  ScratchPool& operator=(const ScratchPool&) = delete;
  ~ScratchPool();

  // Returns once the worker has joined. The client's calls fail on a stop signal, or if either
  // process ends.
  Result<Client> Start(const CommandLine& worker, const CommandLine& server_flags = {});
  // For a crash. The client and the worker find the next server through the home.
  Result<> KillServer();
  Result<> StartServer();
  [[nodiscard]] const std::filesystem::path& home() const { return home_; }
  [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }
  [[nodiscard]] pid_t server() const { return children_.front(); }
  // What the two processes have printed.
  [[nodiscard]] std::string ReadLog() const;

 private:
  Result<> MakeHome();
  Result<> Spawn(CommandLine command);

  std::filesystem::path home_;
  CommandLine server_;
  std::vector<pid_t> children_;  // The server first.
  std::atomic<pid_t> killed_ = 0;
  std::stop_source stop_;
  std::jthread signal_watcher_;
};

}  // namespace muster::bench
