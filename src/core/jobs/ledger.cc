#include "core/jobs/ledger.h"

#include <algorithm>

#include "core/config.h"

namespace muster::core {

Duration Doubled(Duration first, std::uint32_t times, Duration longest) {
  Duration doubled = first;
  for (std::uint32_t i = 0; i < times && doubled < longest; ++i) doubled *= 2;
  return std::max(first, std::min(doubled, longest));
}

void CountAttempt(Tries& tries, Reason reason) {
  ++tries.starts;
  tries.has_started = true;
  if (reason == Reason::kWorkerLost) {
    ++tries.losses;
  } else if (!IsFree(reason)) {
    ++tries.failures;
  }
  tries.retry_at.reset();
}

void Ledger::Apply(const TaskEvent& event) {
  const TaskRange range{.first = event.first, .end = event.first + event.count};
  if (event.kind == TaskEvent::Kind::kReopened) {
    failed.Erase(range);
    cancelled.Erase(range);
    open.Insert(range);
    for (auto entry = tries.lower_bound(range.first);
         entry != tries.end() && entry->first < range.end; ++entry) {
      entry->second = entry->second.ForNewRun();
    }
    return;
  }
  if (event.state == TaskState::kSucceeded) {
    tries.erase(event.first);
  } else if (event.kind == TaskEvent::Kind::kAttemptEnded) {
    Tries& used = tries[event.first];
    CountAttempt(used, event.outcome.reason);
    used.failed_on_canary |= event.on_canary && event.outcome.reason != Reason::kNone;
    if (event.state == TaskState::kWaiting) used.retry_at = event.retry_at;
  }
  if (IsFinal(event.state)) open.Erase(range);
  if (event.state == TaskState::kFailed) failed.Insert(range);
  if (event.state == TaskState::kCancelled) cancelled.Insert(range);
}

Tries Ledger::TriesOf(TaskIndex task) const {
  const auto entry = tries.find(task);
  return entry == tries.end() ? Tries{} : entry->second;
}

Verdict Judge(const Policy& policy, const Tries& tries, Reason reason, bool cancelled) {
  if (cancelled) return {.state = TaskState::kCancelled};
  if (reason == Reason::kNone) return {.state = TaskState::kSucceeded};
  if (policy.once) return {.state = TaskState::kFailed};
  if (IsFree(reason)) return {.state = TaskState::kQueued};
  if (reason == Reason::kWorkerLost) {
    return {.state = tries.losses < policy.lost_retries ? TaskState::kQueued : TaskState::kFailed};
  }
  if (tries.failures >= policy.retries) return {.state = TaskState::kFailed};
  return {.state = TaskState::kWaiting,
          .backoff = Doubled(policy.backoff, tries.failures, kMaxBackoff)};
}

}  // namespace muster::core
