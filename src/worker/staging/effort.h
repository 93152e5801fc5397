#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "base/result.h"
#include "client/worker/contact.h"
#include "worker/transfer/watch.h"

// Gives tasks their files, and takes what they make. Here kInvalid is the fault of the task, and
// any other error is the worker's. docs/staging.md has the whole.
namespace muster::staging {

// Tells when work has stood still for too long. Only time in contact with the server counts.
class Deadline {
 public:
  explicit Deadline(Duration stall) : stall_(stall) {}

  void Note(const client::Contact& contact);
  [[nodiscard]] bool HasPassed(MonoTime still_since) const;
  [[nodiscard]] Duration stall() const { return stall_; }

 private:
  const Duration stall_;
  mutable std::mutex mutex_;
  client::Contact contact_;
};

// One task's work in one stage. One thread does it, and others may watch or stop it.
class Effort {
 public:
  enum class Direction : std::uint8_t { kDown, kUp };

  explicit Effort(const Deadline& deadline);

  [[nodiscard]] const transfer::Watch& watch() const { return watch_; }
  // Counts as progress, and fails if it has been stopped.
  Result<> Step() const { return watch_.Step(); }
  // Repeats a transfer while the server is away, or has no room for an upload.
  Result<> Persist(Direction direction, const std::function<Result<>()>& transfer);

  void set_on_wait(std::function<void()> on_wait) { on_wait_ = std::move(on_wait); }
  // It only waits for something else. The caller must hold no lock.
  void NoteWaiting() const {
    if (on_wait_) on_wait_();
  }

  void Stop() { stop_.request_stop(); }
  [[nodiscard]] bool is_stopped() const { return stop_.stop_requested(); }
  [[nodiscard]] bool is_stalled() const { return deadline_.HasPassed(moved_at_); }
  // What to fail with, once it has stalled.
  [[nodiscard]] Error Stalled() const;

 private:
  void Blame(std::optional<Error> obstacle);

  const Deadline& deadline_;
  std::stop_source stop_;
  std::atomic<MonoTime> moved_at_;
  std::int64_t moved_bytes_ = 0;
  const transfer::Watch watch_;
  std::function<void()> on_wait_;

  mutable std::mutex mutex_;
  std::optional<Error> obstacle_;
};

}  // namespace muster::staging
