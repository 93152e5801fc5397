#include "client/outcome.h"

#include <algorithm>

#include <fmt/core.h>

namespace muster {

const char* NameOf(Code code) {
  switch (code) {
    case Code::kCancelled: return "cancelled";
    case Code::kInvalid: return "invalid";
    case Code::kTimedOut: return "timed_out";
    case Code::kNotFound: return "not_found";
    case Code::kAlreadyExists: return "already_exists";
    case Code::kPermissionDenied: return "permission_denied";
    case Code::kExhausted: return "exhausted";
    case Code::kConflict: return "conflict";
    case Code::kUnavailable: return "unavailable";
    case Code::kDamaged: return "damaged";
    case Code::kUnauthenticated: return "unauthenticated";
    case Code::kInternal: break;
  }
  return "internal";
}

std::string NameOf(v1::TaskState state) {
  switch (state) {
    case v1::TASK_STATE_WAITING: return "waiting";
    case v1::TASK_STATE_QUEUED: return "queued";
    case v1::TASK_STATE_ASSIGNED: return "assigned";
    case v1::TASK_STATE_RUNNING: return "running";
    case v1::TASK_STATE_SUCCEEDED: return "succeeded";
    case v1::TASK_STATE_FAILED: return "failed";
    case v1::TASK_STATE_CANCELLED: return "cancelled";
    default: return "";
  }
}

std::string NameOf(v1::Reason reason) {
  switch (reason) {
    case v1::REASON_EXIT: return "exit";
    case v1::REASON_SIGNAL: return "signal";
    case v1::REASON_TIMEOUT: return "timeout";
    case v1::REASON_OUT_OF_MEMORY: return "out_of_memory";
    case v1::REASON_START_FAILED: return "start_failed";
    case v1::REASON_WORKER_LOST: return "worker_lost";
    case v1::REASON_NOT_STARTED_IN_TIME: return "not_started_in_time";
    case v1::REASON_DEPENDENCY: return "dependency";
    case v1::REASON_DRAINED: return "drained";
    case v1::REASON_PREEMPTED: return "preempted";
    case v1::REASON_GANG: return "gang";
    default: return "";
  }
}

std::string CauseOf(v1::TaskState state, const v1::Outcome& outcome) {
  if (outcome.reason() == v1::REASON_EXIT) {
    if (outcome.has_exit_code()) return fmt::format("exit {}", outcome.exit_code());
    return std::string(outcome.message().starts_with(kOutputsRefused) ? kOutputsRefused
                                                                      : "handler error");
  }
  if (outcome.reason() == v1::REASON_SIGNAL) return fmt::format("signal {}", outcome.signal());
  if (outcome.reason() == v1::REASON_GANG) return "stopped with its gang";
  std::string words = NameOf(outcome.reason());
  std::ranges::replace(words, '_', ' ');
  return words.empty() ? NameOf(state) : words;
}

std::string DescribeEnd(v1::TaskState state, const v1::Outcome& outcome) {
  std::string cause = CauseOf(state, outcome);
  if (outcome.message().empty()) return cause;
  if (outcome.message().contains(cause)) return outcome.message();
  return fmt::format("{}: {}", cause, outcome.message());
}

}  // namespace muster
