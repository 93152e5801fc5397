#include "cli/formats/exit_codes.h"

#include <csignal>

#include "muster/v1/jobs.pb.h"

namespace muster::cli {

int ExitCodeOf(const v1::Task& task) {
  if (task.state() == v1::TASK_STATE_SUCCEEDED) return kExitDone;
  if (task.state() == v1::TASK_STATE_CANCELLED) return ExitCodeForSignal(SIGINT);
  const v1::Outcome& outcome = task.outcome();
  switch (outcome.reason()) {
    case v1::REASON_EXIT: return outcome.exit_code() != 0 ? outcome.exit_code() : kExitFailed;
    case v1::REASON_START_FAILED:
      return outcome.exit_code() != 0 ? outcome.exit_code() : kExitOwnError;
    case v1::REASON_SIGNAL: return ExitCodeForSignal(outcome.signal());
    case v1::REASON_OUT_OF_MEMORY: return ExitCodeForSignal(SIGKILL);
    case v1::REASON_TIMEOUT: return kExitTimedOut;
    default: return kExitOwnError;
  }
}

}  // namespace muster::cli
