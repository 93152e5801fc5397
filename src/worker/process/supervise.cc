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
#include "worker/process/sandbox_init.h"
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
  Supervision(Post& post, const Launch& launch, Started child, bool watch_memory)
      : post_(post), grace_(launch.grace), main_(child.pid), notes_(std::move(child.notes)) {
    if (launch.time_limit > 0s) time_out_at_ = started_ + launch.time_limit;
    if (watch_memory) memory_.emplace(launch.memory_limit, started_);
  }

  Report Finish() {
    while (true) {
      const bool has_order = AwaitEvent();
      // First, so that a command that has finished is not reported as stopped.
      ReadNotes();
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
    std::array<pollfd, 3> sources = {{{.fd = worker_gone_ ? -1 : post_.worker, .events = POLLIN},
                                      {.fd = post_.child_exits.get(), .events = POLLIN},
                                      {.fd = notes_.get(), .events = POLLIN}}};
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
      NotePeak(usage.ru_maxrss);
      if (child == main_) OnMainExit(status);
    }
  }

  void NotePeak(std::int64_t kib) {
    report_.peak_memory = std::max(report_.peak_memory, kib * static_cast<std::int64_t>(kKiB));
  }

  void ReadNotes() {
    while (const std::optional<Note> note = ReadNote(notes_)) {
      switch (note->kind) {
        case Note::Kind::kBegan:
          command_began_ = true;
          if (asked_to_end_) AskToEnd();
          break;
        case Note::Kind::kFailed: OnStartFailure(note->error); break;
        case Note::Kind::kEnded:
          NotePeak(note->peak_kib);
          OnCommandExit(note->wait_status);
          break;
      }
    }
  }

  void OnMainExit(int status) {
    main_ = 0;
    ReadNotes();
    if (command_ended_) return;
    if (!sandboxed_) {
      OnCommandExit(status);
    } else if (!command_began_ && WIFEXITED(status) && !decided_) {
      OnStartFailure({.step = StartError::Step::kBuildSandbox});
    } else {
      OnCommandExit(
          W_EXITCODE(0, SIGKILL));  // As the kernel does to a sandbox that loses its init.
    }
  }

  void OnStartFailure(const StartError& error) {
    report_.start_error = error;
    command_ended_ = true;
    EndNow(Cause::kStartFailed);
  }

  void OnCommandExit(int status) {
    command_ended_ = true;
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
    asked_to_end_ = true;
    if (command_began_) AskToEnd();
    KillWithin(grace_);
  }

  void AskToEnd() {
    const std::vector<Process> members = tree_.List();
    tree_.Signal(members, SIGTERM);
    tree_.Signal(members, SIGCONT);  // A suspended process would never see the request.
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
  pid_t main_;  // The command, or the bubblewrap around it. 0 once it is reaped.
  Fd notes_;
  const bool sandboxed_ = static_cast<bool>(notes_);
  bool command_began_ = !sandboxed_;
  bool command_ended_ = false;
  const MonoTime started_ = MonoNow();
  ProcessTree tree_{::getpid()};
  std::optional<MemoryWatch> memory_;

  MonoTime time_out_at_ = kNever;
  MonoTime kill_at_ = kNever;
  Duration kill_pause_ = kFirstKillPause;
  bool worker_gone_ = false;
  bool decided_ = false;
  bool asked_to_end_ = false;
  Report report_;
};

std::expected<Started, StartError> Start(const Launch& launch, const Outputs& outputs,
                                         const Fd& cgroup) {
  if (!launch.sandbox.empty()) return SpawnSandbox(launch, outputs, cgroup);
  MUSTER_ASSIGN(const pid_t pid, Spawn(launch, outputs, cgroup));
  return Started{.pid = pid};
}

}  // namespace

Report Supervise(Post& post, const Launch& launch, const Outputs& outputs) {
  if (!outputs.out || !outputs.err) {
    return {.cause = Cause::kStartFailed, .start_error = {.number = EMFILE}};
  }
  const bool kernel_limits_memory = post.cgroup.Prepare(launch.memory_limit);
  auto main = Start(launch, outputs, post.cgroup.directory());
  Report report;
  if (main) {
    const bool watch_memory = launch.memory_limit > 0 && !kernel_limits_memory;
    report = Supervision(post, launch, *std::move(main), watch_memory).Finish();
  } else {
    report = {.cause = Cause::kStartFailed, .start_error = main.error()};
  }
  if (!kernel_limits_memory) return report;

  report.peak_memory = std::max(report.peak_memory, post.cgroup.PeakMemory());
  // Under a tiny limit even exec fails, and waiting for memory would never help.
  const bool start_failed = report.cause == Cause::kStartFailed;
  const bool starved = start_failed && report.start_error.step == StartError::Step::kExecute &&
                       report.start_error.number == ENOMEM;
  const bool ended_unasked =
      start_failed || report.cause == Cause::kExited || report.cause == Cause::kSignalled;
  if (starved || (ended_unasked && post.cgroup.RanOutOfMemory())) {
    report.cause = Cause::kOutOfMemory;
    report.peak_memory = std::max(report.peak_memory, launch.memory_limit);
    if (start_failed) report.wait_status = W_EXITCODE(0, SIGKILL);
  }
  return report;
}

}  // namespace muster::process
