#include "server/monitor/recap.h"

#include <algorithm>
#include <span>

namespace muster::server {
namespace {

using core::TaskState;
using Kind = core::TaskEvent::Kind;

constexpr std::size_t kMostSetbacks = 50;
// Further ones are told apart only by their reason.
constexpr std::size_t kMostCauses = 100;
constexpr int kMostSamples = 20;

double Micros(Duration duration) { return static_cast<double>(duration.count()); }

void AddSamples(const core::TaskSet& tasks, std::uint64_t first_task,
                v1::JobSummary::Failure& wire) {
  for (core::TaskRange run = tasks.RunFrom(0); run.size() > 0 && wire.samples_size() < kMostSamples;
       run = tasks.RunFrom(run.first + 1)) {
    wire.add_samples(first_task + run.first);
  }
}

}  // namespace

std::size_t Recap::Timeline::IndexOf(WallTime time) {
  const Duration elapsed = std::max(time - start, Duration(0));
  for (; std::cmp_greater_equal(elapsed / width, slices.size()); width *= 2) {
    for (std::size_t i = 1; i < slices.size(); ++i) {
      const Slice from = std::exchange(slices[i], {});
      Slice& to = slices[i / 2];
      to.succeeded += from.succeeded;
      to.failed += from.failed;
      to.cancelled += from.cancelled;
      to.retried += from.retried;
      to.busy_micros += from.busy_micros;
    }
  }
  return elapsed / width;
}

void Recap::Timeline::AddBusy(WallTime from, WallTime to) {
  if (from >= to) return;
  const std::size_t last = IndexOf(to);
  for (std::size_t i = IndexOf(from); i <= last; ++i) {
    const WallTime begins = start + (width * static_cast<std::int64_t>(i));
    slices[i].busy_micros +=
        Micros(std::max(std::min(to, begins + width) - std::max(from, begins), Duration(0)));
  }
}

void Recap::AddSetback(const core::TaskEvent& event) {
  const core::Outcome& outcome = event.outcome;
  setbacks_.push_back(event);
  setbacks_.back().outcome.result = {};
  if (setbacks_.size() > kMostSetbacks) setbacks_.pop_front();
  if (event.state != TaskState::kFailed) return;
  Cause cause(outcome.reason, outcome.exit_code, outcome.signal);
  if (failures_.size() >= kMostCauses && !failures_.contains(cause))
    cause = {outcome.reason, std::nullopt, 0};
  Failure& failure = failures_[cause];
  if (failure.tasks.empty()) failure.message = outcome.message;
  failure.tasks.Insert({.first = event.first, .end = event.first + event.count});
}

void Recap::Add(const core::TaskEvent& event) {
  ++events_;
  if (event.kind == Kind::kReopened) {
    for (auto& [cause, failure] : failures_)
      failure.tasks.Erase({.first = event.first, .end = event.first + event.count});
    return;
  }
  if (event.kind == Kind::kAttemptEnded) {
    const WallTime began = std::max(event.at - event.outcome.ran, timeline_.start);
    timeline_.AddBusy(began, event.at);
    if (!first_start_ || began < first_start_->at) first_start_ = {began, event.worker};
  }
  Slice& slice = timeline_.slices[timeline_.IndexOf(event.at)];
  (event.state == TaskState::kSucceeded   ? slice.succeeded
   : event.state == TaskState::kFailed    ? slice.failed
   : event.state == TaskState::kCancelled ? slice.cancelled
                                          : slice.retried) += event.count;
  if (event.state != TaskState::kSucceeded && event.state != TaskState::kCancelled)
    AddSetback(event);
}

std::optional<Recap::Start> Recap::FirstStart(const core::JobView& view) const {
  std::optional<Start> first = first_start_;
  for (const core::JobView::Attempt& attempt : view.attempts) {
    if (attempt.started && (!first || attempt.since < first->at))
      first = {attempt.since, attempt.worker};
  }
  return first;
}

std::optional<TaskIndex> Recap::NextFailed(TaskIndex task) const {
  std::optional<TaskIndex> next;
  for (const auto& [cause, failure] : failures_) {
    const core::TaskRange run = failure.tasks.RunFrom(task);
    if (run.size() > 0) next = std::min(next.value_or(run.first), run.first);
  }
  return next;
}

v1::JobSummary Recap::Summarize(const core::JobView& view, std::uint32_t first_task,
                                WallTime now) const {
  const WallTime end = view.record.phase == core::Phase::kDone ? view.record.finished_at : now;
  Timeline timeline = timeline_;
  for (const core::JobView::Attempt& attempt : view.attempts) {
    if (attempt.started) timeline.AddBusy(attempt.since, end);
  }
  const std::size_t count = timeline.IndexOf(end) + 1;

  v1::JobSummary summary;
  summary.set_job(Number(view.record.id));
  summary.set_start_unix_ms(ToUnixMillis(timeline.start));
  summary.set_step_ms(ToMillis(timeline.width));
  for (Duration left = end - timeline.start;
       const Slice& slice : std::span(timeline.slices).first(count)) {
    v1::JobSummary::Slice& wire = *summary.add_timeline();
    wire.set_succeeded(slice.succeeded);
    wire.set_failed(slice.failed);
    wire.set_cancelled(slice.cancelled);
    wire.set_retried(slice.retried);
    wire.set_running(slice.busy_micros / Micros(std::clamp(left, Duration(1), timeline.width)));
    left -= timeline.width;
  }
  for (const auto& [cause, failure] : failures_) {
    if (failure.tasks.empty()) continue;
    const auto& [reason, exit_code, signal] = cause;
    v1::JobSummary::Failure& wire = *summary.add_failures();
    wire.set_reason(static_cast<v1::Reason>(reason));
    if (exit_code) wire.set_exit_code(*exit_code);
    wire.set_signal(signal);
    wire.set_message(failure.message);
    wire.set_tasks(failure.tasks.size());
    AddSamples(failure.tasks, first_task, wire);
  }
  std::stable_sort(summary.mutable_failures()->begin(), summary.mutable_failures()->end(),
                   [](const auto& one, const auto& other) { return one.tasks() > other.tasks(); });
  return summary;
}

}  // namespace muster::server
