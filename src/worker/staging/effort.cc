#include "worker/staging/effort.h"

#include <algorithm>

#include "base/clock.h"
#include "base/units.h"
#include "client/sleep.h"

namespace muster::staging {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPause = 10ms;
constexpr Duration kLongestPause = 1s;

// A download that is out of room means this machine's disk, which waiting does not cure.
bool MayPass(Code code, Effort::Direction direction) {
  return code == Code::kUnavailable || code == Code::kCancelled || code == Code::kTimedOut ||
         (code == Code::kExhausted && direction == Effort::Direction::kUp);
}

}  // namespace

void Deadline::Note(const client::Contact& contact) {
  const std::scoped_lock lock(mutex_);
  contact_ = contact;
}

bool Deadline::HasPassed(MonoTime still_since) const {
  const std::scoped_lock lock(mutex_);
  return contact_.until - std::max(still_since, contact_.since) >= stall_;
}

Effort::Effort(const Deadline& deadline)
    : deadline_(deadline),
      moved_at_(MonoNow()),
      watch_{.stop = stop_.get_token(), .on_progress = [this](std::int64_t bytes) {
               moved_bytes_ += bytes;
               moved_at_ = MonoNow();
             }} {}

Result<> Effort::Persist(Direction direction, const std::function<Result<>()>& transfer) {
  // Tries that each break at the same place move bytes, and yet make no progress.
  std::int64_t furthest = -1;
  MonoTime no_further_since;
  for (Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    moved_bytes_ = 0;
    Result<> result = transfer();
    if (result || is_stopped() || !MayPass(result.error().code, direction)) {
      Blame(std::nullopt);
      return result;
    }
    Blame(result.error());
    if (moved_bytes_ > furthest) {
      furthest = moved_bytes_;
      no_further_since = MonoNow();
    }
    if (deadline_.HasPassed(no_further_since)) return std::unexpected(Stalled());
    if (!SleepUnlessStopped(pause, watch_.stop)) return Step();
  }
}

void Effort::Blame(std::optional<Error> obstacle) {
  const std::scoped_lock lock(mutex_);
  obstacle_ = std::move(obstacle);
}

Error Effort::Stalled() const {
  const std::scoped_lock lock(mutex_);
  // Another worker would find the server no less full.
  if (obstacle_ && obstacle_->code == Code::kExhausted)
    return {.code = Code::kInvalid, .message = obstacle_->message};
  return {
      .code = Code::kTimedOut,
      .message = fmt::format("no progress for {} (--stall){}", FormatDuration(deadline_.stall()),
                             obstacle_ ? ": " + obstacle_->message : "")};
}

}  // namespace muster::staging
