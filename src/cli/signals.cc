#include "cli/signals.h"

#include <pthread.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "cli/console.h"
#include "cli/formats/exit_codes.h"

namespace muster::cli {
namespace {

using Signals = std::initializer_list<int>;

sigset_t SetOf(Signals signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

void Block(Signals signals) {
  const sigset_t set = SetOf(signals);
  MUSTER_CHECK(::pthread_sigmask(SIG_BLOCK, &set, nullptr) == 0);
}

int Await(Signals signals) {
  const sigset_t set = SetOf(signals);
  int signal = 0;
  MUSTER_CHECK(::sigwait(&set, &signal) == 0);
  return signal;
}

}  // namespace

void BlockStopSignals() { Block({SIGINT, SIGTERM}); }
void BlockHangups() { Block({SIGHUP}); }
int AwaitStopSignal() { return Await({SIGINT, SIGTERM}); }

int OpenSignals(Signals signals) {
  Block(signals);
  const sigset_t set = SetOf(signals);
  return ::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

void RaiseUnblocked(int signal) {
  const sigset_t set = SetOf({signal});
  MUSTER_CHECK(::raise(signal) == 0 && ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr) == 0);
  Block({signal});
}

SignalWatcher::SignalWatcher(std::function<void(int, int)> on_signal) {
  BlockStopSignals();
  thread_ = std::jthread([on_signal = std::move(on_signal)](const std::stop_token& stop) {
    for (int count = 1;; ++count) {
      const int signal = AwaitStopSignal();
      if (stop.stop_requested()) return;
      on_signal(signal, count);
    }
  });
}

SignalWatcher::~SignalWatcher() {
  thread_.request_stop();
  ::pthread_kill(thread_.native_handle(), SIGINT);  // Only to wake it.
}

std::jthread WatchHangups(std::function<void()> on_hangup) {
  BlockHangups();
  return std::jthread([on_hangup = std::move(on_hangup)](const std::stop_token& stop) {
    const std::stop_callback wake(stop,
                                  [self = ::pthread_self()] { ::pthread_kill(self, SIGHUP); });
    for (Await({SIGHUP}); !stop.stop_requested(); Await({SIGHUP})) on_hangup();
  });
}

void LeaveFor(int signal) { std::_Exit(ExitCodeForSignal(signal)); }

Spectator::Spectator()
    : watcher_([this](int signal, int /*count*/) {
        const std::scoped_lock lock(mutex_);
        if (!farewell_.empty()) RemarkText(farewell_);
        LeaveFor(signal);
      }) {}

void Spectator::Watch(std::string_view subject, std::string_view command) {
  SetFarewell(fmt::format("stopped watching; {} goes on. To return: {}", subject, command));
}

void Spectator::SetFarewell(std::string farewell) {
  const std::scoped_lock lock(mutex_);
  farewell_ = std::move(farewell);
}

}  // namespace muster::cli
