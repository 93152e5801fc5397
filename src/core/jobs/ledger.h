#pragma once

#include <cstdint>
#include <optional>

#include <absl/container/btree_map.h>

#include "core/jobs/task_set.h"
#include "core/records.h"

namespace muster::core {

// Stops that Muster chose cost a task nothing.
constexpr bool IsFree(Reason reason) {
  return reason == Reason::kDrained || reason == Reason::kPreempted;
}

// `first`, doubled so many times, but to no more than `longest`.
Duration Doubled(Duration first, std::uint32_t times, Duration longest);

// For one that did not succeed.
void CountAttempt(Tries& tries, Reason reason);

// The sum of a job's events. A running core and the loader both build it through Apply, which is
// why a reloaded job cannot differ from the one that was running.
struct Ledger {
  Ledger() = default;
  explicit Ledger(std::uint32_t tasks) { open.Insert({.first = 0, .end = tasks}); }

  void Apply(const TaskEvent& event);
  [[nodiscard]] Tries TriesOf(TaskIndex task) const;
  bool operator==(const Ledger&) const = default;

  // A task in none of the three has succeeded.
  TaskSet open;
  TaskSet failed;
  TaskSet cancelled;
  // Only for tasks that have started and not succeeded.
  absl::btree_map<TaskIndex, Tries> tries;
};

// Whether a core has no more use for the group of these tasks. A build is never retried, so it
// keeps only its unfinished groups, and its last, which may grow.
inline bool IsSpent(const JobRecord& job, const Ledger& ledger, TaskRange group) {
  return job.build && group.end < job.tasks && ledger.open.Within(group).empty();
}

// What becomes of a task whose attempt has ended.
struct Verdict {
  TaskState state = TaskState::kFailed;
  Duration backoff{0};  // When the state is kWaiting.
};

// `tries` does not yet count the attempt in question.
Verdict Judge(const Policy& policy, const Tries& tries, Reason reason, bool cancelled);

}  // namespace muster::core
