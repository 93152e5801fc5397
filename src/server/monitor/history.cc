#include "server/monitor/history.h"

#include <algorithm>

namespace muster::server {
namespace {

constexpr std::int64_t kMostPoints = 180;

WallTime Floor(WallTime time, Duration width) { return time - (time.time_since_epoch() % width); }

double Millis(Duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

void Fill(const Flow& flow, const core::Totals& totals, v1::History::Point& point) {
  point.set_submitted(flow.submitted);
  point.set_succeeded(flow.succeeded);
  point.set_failed(flow.failed);
  point.set_running(totals.tasks.running);
  point.set_queued(totals.tasks.queued + totals.tasks.prefetched);
  point.set_waiting(totals.tasks.waiting);
  point.set_workers(totals.workers);
  if (flow.waits.total == 0) return;
  point.set_wait_p50_ms(Millis(flow.waits.Percentile(50)));
  point.set_wait_p95_ms(Millis(flow.waits.Percentile(95)));
}

}  // namespace

Flow& Flow::operator+=(const Flow& other) {
  submitted += other.submitted;
  succeeded += other.succeeded;
  failed += other.failed;
  waits += other.waits;
  return *this;
}

History::Step& History::Tier::At(WallTime now) {
  const WallTime at = Floor(now, width);
  // What seems to lie ahead has been undone by a step of the clock.
  while (steps.size() > 1 && steps.back().at > at + width) steps.pop_back();
  if (!steps.empty() && steps.back().at >= at) {
    steps.back().at = std::min(steps.back().at, at + width);
    return steps.back();
  }
  while (steps.size() > 1 && steps[1].at < at - reach) steps.pop_front();
  steps.push_back({.at = at, .totals = steps.empty() ? core::Totals() : steps.back().totals});
  return steps.back();
}

void History::Add(WallTime now, const Flow& flow) {
  for (Tier& tier : tiers_) tier.At(now).flow += flow;
}

void History::Set(WallTime now, const core::Totals& totals) {
  for (Tier& tier : tiers_) tier.At(now).totals = totals;
}

v1::History History::Read(WallTime now, Duration period) const {
  const Tier& tier = *std::ranges::lower_bound(tiers_, period, {}, &Tier::reach);
  const Duration width = tier.width * (1 + ((period - Duration(1)) / (kMostPoints * tier.width)));
  const WallTime last = Floor(now, width);
  const WallTime first =
      std::max(Floor(std::min(began_, now), width),
               last - Floor(WallTime(period - Duration(1)), width).time_since_epoch());
  v1::History history;
  history.set_step_ms(ToMillis(width));
  history.set_now_unix_ms(ToUnixMillis(now));
  core::Totals totals;
  auto step = tier.steps.begin();
  for (WallTime at = first; at <= last; at += width) {
    Flow flow;
    for (; step != tier.steps.end() && step->at < at + width; ++step) {
      totals = step->totals;
      if (step->at >= at) flow += step->flow;
    }
    v1::History::Point& point = *history.add_points();
    point.set_at_unix_ms(ToUnixMillis(at));
    Fill(flow, totals, point);
  }
  return history;
}

}  // namespace muster::server
