import type { Outcome, Reason } from "../../api/schema";

const REASONS: Record<Reason, string> = {
  exit: "Handler error",
  signal: "Signal",
  timeout: "Timed out",
  out_of_memory: "Out of memory",
  start_failed: "Could not start",
  worker_lost: "Worker lost",
  not_started_in_time: "Not started in time",
  dependency: "Dependency failed",
  drained: "Drained",
  preempted: "Preempted",
  gang: "Stopped with its gang",
};

/** Empty for a success or a cancellation. */
export function describeCause(
  outcome: Pick<Outcome, "reason" | "exit_code" | "signal"> | undefined,
): string {
  if (!outcome?.reason) return "";
  const { reason, exit_code, signal } = outcome;
  if (reason === "exit" && exit_code !== undefined) return `Exit code ${exit_code}`;
  return reason === "signal" ? `Signal ${signal}` : REASONS[reason];
}
