#include "cli/formats/progress.h"

#include <cmath>

#include <fmt/core.h>

#include "base/limits.h"
#include "base/units.h"

namespace muster::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// The rate looks back this far, or further if that holds too few endings to go by.
constexpr Duration kWindow = std::chrono::seconds(30);
constexpr std::size_t kFewestSamples = 16;

}  // namespace

std::string FormatRate(double per_second) {
  if (per_second >= 10) return fmt::format("{:.0f}/s", per_second);
  if (per_second >= 1) return fmt::format("{:.1f}/s", per_second);
  if (per_second * 60 >= 1) return fmt::format("{:.1f}/min", per_second * 60);
  return fmt::format("{:.1f}/h", per_second * 3600);
}

std::string Progress::Describe(const v1::TaskCounts& counts, MonoTime now) {
  const std::uint32_t done = counts.succeeded() + counts.failed() + counts.cancelled();
  const std::uint32_t queued = counts.queued() + counts.assigned();
  const std::uint32_t left = counts.waiting() + queued + counts.running();

  std::string text = fmt::format("{}/{} done", done, done + left);
  if (counts.failed() > 0) text += fmt::format(" ({} failed)", counts.failed());
  if (counts.running() > 0) text += fmt::format(", {} running", counts.running());
  if (queued > 0) text += fmt::format(", {} queued", queued);
  if (counts.waiting() > 0) text += fmt::format(", {} waiting", counts.waiting());
  if (const double rate = Rate(done, now); rate > 0) {
    const Seconds remaining = std::min<Seconds>(Seconds(std::ceil(left / rate)), kMaxDuration);
    text += fmt::format(", {}, {} left", FormatRate(rate),
                        FormatDuration(std::chrono::round<Duration>(remaining)));
  }
  return text;
}

double Progress::Rate(std::uint32_t done, MonoTime now) {
  // Fewer are done after a retry, which is a fresh start.
  if (!samples_.empty() && done < samples_.back().done) samples_.clear();
  if (samples_.empty() || done > samples_.back().done) samples_.push_back({now, done});
  while (samples_.size() > kFewestSamples && now - samples_.front().time > kWindow) {
    samples_.pop_front();
  }
  const Sample& oldest = samples_.front();
  return now > oldest.time ? (done - oldest.done) / Seconds(now - oldest.time).count() : 0;
}

}  // namespace muster::cli
