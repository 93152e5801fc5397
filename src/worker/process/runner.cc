#include "worker/process/runner.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "worker/process/cgroup.h"
#include "worker/process/exit.h"
#include "worker/process/guardian.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kFirstBackoff = 2ms;
constexpr Duration kLongestBackoff = 1s;
constexpr Duration kTimeBetweenComplaints = 1min;

std::string_view MemoryEnforcementOf(const Guardian& guardian) {
  if (guardian.greeting().cgroup_limits_memory) return "cgroup";
  return ReadKernelFile("/proc/self/status").contains("RssAnon:") ? "watch" : "";
}

// The thread takes no signals, whichever the program later chooses to wait for.
std::jthread StartDeafThread(const std::function<void(std::stop_token)>& body) {
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::jthread thread(body);
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

// Lends each command a guardian. Starting one costs as much as several commands, so they are kept.
class GuardianPool final : public Runner {
 public:
  GuardianPool(const Options& options, std::optional<fs::path> cgroup_parent,
               std::unique_ptr<Guardian> first)
      : keep_idle_(options.keep_idle),
        cgroup_parent_(std::move(cgroup_parent)),
        memory_enforcement_(MemoryEnforcementOf(*first)) {
    GiveBack(std::move(first));
    trimmer_ = StartDeafThread([this](const std::stop_token& stop) { Trim(stop); });
  }

  Exit Run(const Launch& launch, const Controls& controls) override {
    if (std::optional<Exit> refusal = ExitIfMalformed(launch)) return *std::move(refusal);
    for (Duration backoff = kFirstBackoff; !EndRequested(controls);
         backoff = std::min(backoff * 2, kLongestBackoff)) {
      Result<Exit> exit = TryRun(launch, controls);
      if (exit) return *std::move(exit);
      // Whoever waits holds nothing, and neither do the idle, so those who run can finish.
      DismissIdle();
      Complain(exit.error());
      AwaitRoom(controls, backoff);
    }
    return {.cause = Exit::Cause::kNeverStarted};
  }

  [[nodiscard]] std::string_view MemoryEnforcement() const override { return memory_enforcement_; }

 private:
  struct Idle {
    std::unique_ptr<Guardian> guardian;
    MonoTime since;
  };

  Result<Exit> TryRun(const Launch& launch, const Controls& controls) {
    MUSTER_ASSIGN(std::unique_ptr<Guardian> guardian, Borrow());
    Result<Exit> exit = guardian->Run(launch, controls);
    if (exit && guardian->alive()) GiveBack(std::move(guardian));
    return exit;
  }

  Result<std::unique_ptr<Guardian>> Borrow() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      // The most recently used, which lets the surplus grow old.
      std::unique_ptr<Guardian> guardian = std::move(idle_.back().guardian);
      idle_.pop_back();
      return guardian;
    }
    return Guardian::Start(cgroup_parent_);
  }

  void GiveBack(std::unique_ptr<Guardian> guardian) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back({.guardian = std::move(guardian), .since = MonoNow()});
    room_.notify_one();
  }

  void DismissIdle() {
    std::deque<Idle> dismissed;  // Destroyed after the lock is released.
    const std::scoped_lock lock(mutex_);
    dismissed.swap(idle_);
  }

  void Complain(const Error& error) {
    {
      const std::scoped_lock lock(mutex_);
      if (MonoNow() < next_complaint_) return;
      next_complaint_ = MonoNow() + kTimeBetweenComplaints;
    }
    Warn("a task waits to start: {}", error.message);
  }

  void AwaitRoom(const Controls& controls, Duration backoff) {
    const auto wake = [this] {
      const std::scoped_lock lock(mutex_);
      room_.notify_all();
    };
    const std::stop_callback on_stop(controls.stop, wake);
    const std::stop_callback on_kill(controls.kill, wake);
    // Uneven, or waiters in step could each take a part of what only one of them can have.
    const Duration pause = backoff / 2 + Duration(RandomNumber() % (backoff.count() / 2));
    std::unique_lock lock(mutex_);
    room_.wait_for(lock, pause, [&] { return !idle_.empty() || EndRequested(controls); });
  }

  // Dismisses guardians that have been idle for long, all but one.
  void Trim(const std::stop_token& stop) {
    std::condition_variable_any timer;
    while (!stop.stop_requested()) {
      std::vector<Idle> dismissed;  // Destroyed after the lock is released.
      std::unique_lock lock(mutex_);
      timer.wait_for(lock, stop, keep_idle_, [] { return false; });
      while (idle_.size() > 1 && MonoNow() - idle_.front().since >= keep_idle_) {
        dismissed.push_back(std::move(idle_.front()));
        idle_.pop_front();
      }
    }
  }

  const Duration keep_idle_;
  const std::optional<fs::path> cgroup_parent_;
  const std::string_view memory_enforcement_;

  std::mutex mutex_;
  std::condition_variable room_;
  std::deque<Idle> idle_;    // Guarded by mutex_. Oldest first.
  MonoTime next_complaint_;  // Guarded by mutex_.

  std::jthread trimmer_;  // Last, so that it stops first.
};

}  // namespace

Result<std::unique_ptr<Runner>> Runner::Create(const Options& options) {
  // Pids read from another namespace's /proc would aim signals at the wrong processes.
  if (NumberAfter(ReadKernelFile("/proc/self/stat"), "") != ::getpid()) {
    return Fail(Code::kConflict,
                "cannot run commands without /proc: mount it for this PID namespace");
  }
  std::optional<fs::path> cgroup_parent;
  if (options.use_cgroups) cgroup_parent = DelegatedCgroup();
  if (cgroup_parent) SweepCgroups(*cgroup_parent);
  MUSTER_ASSIGN(std::unique_ptr<Guardian> first, Guardian::Start(cgroup_parent));
  return std::make_unique<GuardianPool>(options, std::move(cgroup_parent), std::move(first));
}

}  // namespace muster::process
