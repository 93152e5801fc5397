// What is particular to a job whose tasks start, stop and retry together.
#include "core/jobs/job_book.h"

namespace muster::core {
namespace {

// Below the ports that Linux hands to outgoing connections.
constexpr std::uint16_t kFirstPort = 20'000;
constexpr std::uint16_t kPorts = 10'000;

}  // namespace

void JobBook::ChoosePort(Job& job) {
  job.record.gang->port = static_cast<std::uint16_t>(kFirstPort + (ports_++ % kPorts));
}

// Members often fail because a peer has vanished, and say so before Muster knows of that. So a
// cause that is not the gang's own fault overrides one that is.
void JobBook::Break(Job& job, Reason reason) {
  const auto is_own_fault = [](Reason cause) {
    return cause != Reason::kWorkerLost && !IsFree(cause);
  };
  Reason& cause = job.record.gang->broken_by;
  if (reason == Reason::kNone || reason == Reason::kGang) return;
  if (cause == Reason::kNone || (is_own_fault(cause) && !is_own_fault(reason))) cause = reason;
  Touch(job);
}

bool JobBook::RestartGang(Job& job) {
  GangRecord& gang = *job.record.gang;
  const Reason cause = std::exchange(gang.broken_by, Reason::kNone);
  if (cause == Reason::kNone) return false;
  Policy budgets = *job.groups.front().policy;
  budgets.once = job.HasOnce();
  const Verdict verdict = Judge(budgets, gang.tries, cause, gang.cancelled);
  CountAttempt(gang.tries, cause);
  if (IsFinal(verdict.state) || job.ledger.failed.empty()) return false;

  Unwatch(job);
  job.record.start_deadline.reset();
  job.too_late_to_start = false;
  if (verdict.backoff > Duration(0)) job.record.not_before = now_.wall + verdict.backoff;
  Watch(job);
  TaskSet all;
  all.Insert(job.all());
  Reopen(job, all);
  return true;
}

}  // namespace muster::core
