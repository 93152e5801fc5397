#include "cli/signals.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "cli/console.h"
#include "cli/formats/exit_codes.h"

namespace muster::cli {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void BlockStopSignals() {
  const sigset_t signals = StopSignals();
  MUSTER_CHECK(::pthread_sigmask(SIG_BLOCK, &signals, nullptr) == 0);
}

int AwaitStopSignal() {
  const sigset_t signals = StopSignals();
  int signal = 0;
  MUSTER_CHECK(::sigwait(&signals, &signal) == 0);
  return signal;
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

void LeaveFor(int signal) { std::_Exit(ExitCodeForSignal(signal)); }

Spectator::Spectator()
    : watcher_([this](int signal, int /*count*/) {
        const std::scoped_lock lock(mutex_);
        if (!farewell_.empty()) RemarkText(farewell_);
        LeaveFor(signal);
      }) {}

void Spectator::Watch(std::string_view subject, std::string_view command) {
  const std::scoped_lock lock(mutex_);
  farewell_ = fmt::format("stopped watching; {} goes on. To return: {}", subject, command);
}

}  // namespace muster::cli
