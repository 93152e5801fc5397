#include "worker/process/supervise.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/clock.h"
#include "base/limits.h"
#include "worker/process/memory_watch.h"
#include "worker/process/process_tree.h"
#include "worker/process/spawn.h"

namespace muster::process {
namespace {

using namespace std::chrono_literals;
using Cause = Exit::Cause;

constexpr MonoTime kNever = MonoTime::max();
// What the main process leaves behind gets this long, so that `exec > >(tee log)` loses nothing.
constexpr Duration kLeftoverTime = 100ms;
// SIGKILL is repeated until the tree is empty, less and less often for what will not die.
constexpr Duration kFirstKillPause = 5ms;
constexpr Duration kLongestKillPause = 1s;

class Supervision {
 public:
  Supervision(Post& post, const Launch& launch, pid_t main, bool watch_memory)
      : post_(post), grace_(launch.grace), main_(main) {
    if (launch.time_limit > 0s) time_out_at_ = started_ + launch.time_limit;
    if (watch_memory) memory_.emplace(launch.memory_limit, started_);
  }

  Report Finish() {
    while (true) {
      const bool has_order = AwaitEvent();
      // First, so that a command that has finished is not reported as stopped.
      if (!ReapChildren()) break;
      if (has_order) ObeyWorker();
      MeetDeadlines();
    }
    if (memory_) report_.peak_memory = std::max(report_.peak_memory, memory_->peak());
    return report_;
  }

 private:
  [[nodiscard]] MonoTime NextSample() const {
    return memory_ && !memory_->Exceeded() ? memory_->next_sample() : kNever;
  }

  // Returns whether the worker's socket is readable.
  bool AwaitEvent() {
    std::array<pollfd, 2> sources = {{{.fd = worker_gone_ ? -1 : post_.worker, .events = POLLIN},
                                      {.fd = post_.child_exits.get(), .events = POLLIN}}};
    const MonoTime deadline = std::min({time_out_at_, kill_at_, NextSample()});
    const Duration wait = std::clamp<Duration>(deadline - MonoNow(), 0s, 24h);
    ::poll(sources.data(), sources.size(),
           deadline == kNever ? -1 : static_cast<int>(ToMillis(wait + 999us)));
    if (sources[1].revents != 0) {
      signalfd_siginfo ignored{};
      std::ignore = ::read(post_.child_exits.get(), &ignored, sizeof ignored);
    }
    return sources[0].revents != 0;
  }

  // Returns whether any remain. Every descendant is a child or has a living ancestor that is.
  bool ReapChildren() {
    while (true) {
      int status = 0;
      rusage usage{};
      const pid_t child = ::wait4(-1, &status, WNOHANG | __WALL, &usage);
      if (child <= 0) return child == 0;
      report_.peak_memory =
          std::max(report_.peak_memory, usage.ru_maxrss * static_cast<std::int64_t>(kKiB));
      if (child == main_) OnMainExit(status);
    }
  }

  void OnMainExit(int status) {
    main_ = 0;
    report_.wait_status = status;
    report_.ran = MonoNow() - started_;
    if (Decide(WIFSIGNALED(status) ? Cause::kSignalled : Cause::kExited)) KillWithin(kLeftoverTime);
  }

  void ObeyWorker() {
    const std::optional<Order> order = ReceiveOrder(post_.worker);
    worker_gone_ = !order;
    if (order && order->kind == Order::Kind::kStop) {
      EndGently(Cause::kStopped);
    } else {
      EndNow(Cause::kStopped);
    }
  }

  void MeetDeadlines() {
    const MonoTime now = MonoNow();
    if (now >= time_out_at_) EndGently(Cause::kTimedOut);
    if (memory_ && now >= NextSample()) {
      memory_->Sample(tree_);
      if (memory_->Exceeded()) EndNow(Cause::kOutOfMemory);
    }
    if (MonoNow() >= kill_at_) Kill();
  }

  // The first cause stands. Returns whether this is it.
  bool Decide(Cause cause) {
    if (std::exchange(decided_, true)) return false;
    report_.cause = cause;
    time_out_at_ = kNever;
    return true;
  }

  void EndGently(Cause cause) {
    if (!Decide(cause)) return;
    const std::vector<Process> members = tree_.List();
    tree_.Signal(members, SIGTERM);
    tree_.Signal(members, SIGCONT);  // A suspended process would never see the request.
    KillWithin(grace_);
  }

  void EndNow(Cause cause) {
    Decide(cause);
    KillWithin(0s);
  }

  void KillWithin(Duration delay) { kill_at_ = std::min(kill_at_, MonoNow() + delay); }

  void Kill() {
    post_.cgroup.Kill();
    if (main_ != 0) ::kill(-main_, SIGKILL);  // Needs no descriptor, should those have run out.
    tree_.Signal(tree_.List(), SIGKILL);
    kill_at_ = MonoNow() + kill_pause_;
    kill_pause_ = std::min(kill_pause_ * 2, kLongestKillPause);
  }

  Post& post_;
  const Duration grace_;
  pid_t main_;  // 0 once it is reaped.
  const MonoTime started_ = MonoNow();
  ProcessTree tree_{::getpid()};
  std::optional<MemoryWatch> memory_;

  MonoTime time_out_at_ = kNever;
  MonoTime kill_at_ = kNever;
  Duration kill_pause_ = kFirstKillPause;
  bool worker_gone_ = false;
  bool decided_ = false;
  Report report_;
};

}  // namespace

Report Supervise(Post& post, const Launch& launch, const Outputs& outputs) {
  if (!outputs.out || !outputs.err) {
    return {.cause = Cause::kStartFailed, .start_error = {.number = EMFILE}};
  }
  const bool kernel_limits_memory = post.cgroup.Prepare(launch.memory_limit);
  const auto main = Spawn(launch, outputs, post.cgroup.directory());
  Report report;
  if (main) {
    const bool watch_memory = launch.memory_limit > 0 && !kernel_limits_memory;
    report = Supervision(post, launch, *main, watch_memory).Finish();
  } else {
    report = {.cause = Cause::kStartFailed, .start_error = main.error()};
  }
  if (!kernel_limits_memory) return report;

  report.peak_memory = std::max(report.peak_memory, post.cgroup.PeakMemory());
  // Under a tiny limit even exec fails, and waiting for memory would never help.
  const bool starved =
      !main && main.error().step == StartError::Step::kExecute && main.error().number == ENOMEM;
  const bool ended_unasked = report.cause == Cause::kExited || report.cause == Cause::kSignalled;
  if (starved || (ended_unasked && post.cgroup.RanOutOfMemory())) {
    report.cause = Cause::kOutOfMemory;
    report.peak_memory = std::max(report.peak_memory, launch.memory_limit);
    if (starved) report.wait_status = W_EXITCODE(0, SIGKILL);
  }
  return report;
}

}  // namespace muster::process
