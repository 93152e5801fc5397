#pragma once

#include <functional>
#include <initializer_list>
#include <mutex>
#include <string>
#include <thread>

// Requests to stop, SIGINT and SIGTERM, and to reload, SIGHUP.
namespace muster::cli {

// Threads inherit the block, so this must come before any is started, gRPC's included.
void BlockStopSignals();
void BlockHangups();
int AwaitStopSignal();
// Blocks these, and returns a descriptor from which they can be read, or -1.
int OpenSignals(std::initializer_list<int> signals);
// Lets a signal that is blocked have its usual effect, once.
void RaiseUnblocked(int signal);

// Blocks the signals, and while it lives hands each to `on_signal` on a thread of its own.
class SignalWatcher {
 public:
  // `count` is 1 for the first.
  explicit SignalWatcher(std::function<void(int signal, int count)> on_signal);
  SignalWatcher(const SignalWatcher&) = delete;
  SignalWatcher& operator=(const SignalWatcher&) = delete;
  ~SignalWatcher();

 private:
  std::jthread thread_;
};

// Calls `on_hangup` for each SIGHUP, until the returned thread is stopped or destroyed.
[[nodiscard]] std::jthread WatchHangups(std::function<void()> on_hangup);

// Ends the process with the code that a shell gives for the signal.
[[noreturn]] void LeaveFor(int signal);

// For commands that only watch: a signal ends the process and leaves the work alone.
class Spectator {
 public:
  Spectator();

  // Has the signal say that `subject` goes on, and that `command` returns to it.
  void Watch(std::string_view subject, std::string_view command);
  void SetFarewell(std::string farewell);

 private:
  std::mutex mutex_;
  std::string farewell_;
  SignalWatcher watcher_;
};

}  // namespace muster::cli
