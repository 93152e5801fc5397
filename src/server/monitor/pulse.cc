#include "server/monitor/pulse.h"

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/log.h"
#include "client/sleep.h"
#include "client/text.h"
#include "store/catalog.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestRest = 250ms;
// So that the feed sends about a thousand messages a second at most, however many read it.
constexpr Duration kRestPerReader = 1ms;

constexpr std::array<std::string_view, 5> kBadNews = {"lost", "set_aside", "failed", "withdrawn",
                                                      "evicted"};

core::TaskState EndOf(const core::TaskEvent& attempt) {
  return core::IsFinal(attempt.state) ? attempt.state : core::TaskState::kFailed;
}

}  // namespace

const char* NameOf(store::Subject subject) {
  constexpr std::array kNames = {"job", "worker", "queue", "deployment", "fleet"};
  return kNames.at(Number(subject) - 1);
}

void Pulse::Start() {
  {
    const std::scoped_lock lock(mutex_);
    history_ = History(WallNow());
    has_news_ = true;
  }
  feed_.SetOpen(true);
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Pulse::Stop() {
  feed_.SetOpen(false);
  thread_ = {};
}

void Pulse::LogEntry(const store::JournalEntry& entry) const {
  std::string text = Printable(entry.sentence);
  if (!entry.user.empty()) text += fmt::format(" (by {})", entry.user);
  if (partition_ != store::kDefaultPartition) text += fmt::format(" (partition {})", partition_);
  LogLine(std::ranges::count(kBadNews, entry.action) > 0 ? Level::kWarning : Level::kInfo, text,
          {{"partition", partition_},
           {"subject", NameOf(entry.subject)},
           {"name", entry.name},
           {"action", entry.action},
           {"user", entry.user}});
}

void Pulse::Note(const store::Writes& writes) {
  if (writes.empty()) return;
  for (const store::JournalEntry& entry : writes.journal) LogEntry(entry);
  feed_.Note(writes);

  Flow flow{.submitted = std::ssize(writes.new_jobs), .waits = writes.changes.waits};
  const std::scoped_lock lock(mutex_);
  for (const core::JobChange& change : writes.changes.jobs) {
    if (writes.new_jobs.contains(change.record.id)) counts_.submitted_tasks += change.record.tasks;
    for (const core::TaskEvent& event : change.events) {
      if (event.kind != core::TaskEvent::Kind::kAttemptEnded) continue;
      ++counts_.attempts[{EndOf(event), event.outcome.reason}];
      counts_.runs.Add(event.outcome.ran);
      if (EndOf(event) == core::TaskState::kSucceeded) ++flow.succeeded;
      if (EndOf(event) == core::TaskState::kFailed) ++flow.failed;
    }
  }
  for (const store::JournalEntry& entry : writes.journal)
    ++counts_.events[{entry.subject, entry.action}];
  counts_.flow += flow;
  history_.Add(WallNow(), flow);
  if (!std::exchange(has_news_, true)) wake_.notify_one();
}

void Pulse::Wake() {
  const std::scoped_lock lock(mutex_);
  has_news_ = true;
  wake_.notify_one();
}

void Pulse::Run(const std::stop_token& stop) {
  for (Duration rest{0}; SleepUnlessStopped(rest, stop);) {
    std::unique_lock lock(mutex_);
    if (!wake_.wait(lock, stop, [&] { return std::exchange(has_news_, false); })) return;
    lock.unlock();
    const Result<core::Totals> totals = engine_.Call([](engine::Partition& partition) {
      return Result<core::Totals>(partition.core().Count());
    });
    lock.lock();
    if (totals) history_.Set(WallNow(), *totals);
    lock.unlock();
    rest = std::max(kShortestRest, kRestPerReader * static_cast<std::int64_t>(feed_.Tick()));
  }
}

Counts Pulse::counts() {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

v1::History Pulse::ReadHistory(Duration period) {
  const std::scoped_lock lock(mutex_);
  return history_.Read(WallNow(), period);
}

}  // namespace muster::server
