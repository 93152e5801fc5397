#include "cli/files/courier.h"

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "base/units.h"
#include "cli/console.h"
#include "client/sleep.h"

namespace muster::cli {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstPatience = 3s;
constexpr Duration kFirstPause = 20ms;
constexpr Duration kLongestPause = 1s;
// A try that lasted this long had a working server.
constexpr Duration kHealthyTry = 5s;

constexpr Duration kFirstGap = 2s;
constexpr Duration kTerminalGap = 250ms;
constexpr Duration kLongestGap = 1min;

}  // namespace

Courier::Courier(const Context& context, Patience patience, std::stop_token stop)
    : remote_(transfer::Remote::Open(context.endpoint)),
      patience_(patience),
      stop_(std::move(stop)) {}

void Courier::Begin(std::string doing, std::int64_t total) {
  doing_ = std::move(doing);
  total_ = total;
  done_ = 0;
  gap_ = kFirstGap;
  next_remark_ = MonoNow() + gap_;
}

Result<> Courier::Run(const Errand& errand) {
  const transfer::Watch watch{.stop = stop_,
                              .on_progress = [this](std::int64_t bytes) { OnProgress(bytes); }};
  std::optional<MonoTime> lost_at;
  for (Duration pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const MonoTime began = MonoNow();
    Result<> result = errand(*remote_, watch);
    if (result) OnProgress(0);
    if (std::exchange(shows_status_, false)) ShowStatus("");
    if (result || result.error().code != Code::kUnavailable) return result;

    knows_server_ = knows_server_ || remote_->HasMetServer();
    if (!lost_at || (knows_server_ && MonoNow() - began >= kHealthyTry)) lost_at = MonoNow();
    const Duration away = MonoNow() - *lost_at;
    if (knows_server_ ? patience_ == Patience::kMinute && away >= 1min : away >= kFirstPatience)
      return result;
    if (knows_server_ && !std::exchange(is_server_lost_, true))
      Remark("{}; waiting for it", result.error().message);
    if (!SleepUnlessStopped(pause, stop_)) return Fail(Code::kCancelled, "stopped");
  }
}

void Courier::OnProgress(std::int64_t bytes) {
  if (std::exchange(is_server_lost_, false)) Remark("the server is back");
  done_ += bytes;
  if (doing_.empty() || MonoNow() < next_remark_) return;
  // What is sent again counts twice.
  const std::string line =
      total_ == 0 ? fmt::format("{}: {}", doing_, FormatBytes(done_))
                  : fmt::format("{}: {} of {}", doing_, FormatBytes(std::min(done_, total_)),
                                FormatBytes(total_));
  shows_status_ = StderrIsTerminal();
  gap_ = shows_status_ ? kTerminalGap : std::min(2 * gap_, kLongestGap);
  next_remark_ = MonoNow() + gap_;
  (shows_status_ ? ShowStatus : RemarkText)(line);
}

}  // namespace muster::cli
