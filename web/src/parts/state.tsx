import type { TaskState, WorkerState } from "../api/schema";

/** A colour and a shape. Each means the same wherever it appears. */
export type Tone = Exclude<TaskState, "assigned"> | "idle" | "leaving" | "paused";

const RING = "M7 1.75a5.25 5.25 0 1 0 0 10.5 5.25 5.25 0 0 0 0-10.5z";
const SHAPES: Record<Tone, { line: string; solid?: string }> = {
  waiting: { line: `${RING}M7 4.5V7l1.75 1.25` },
  queued: { line: "M2.5 3.5h9M2.5 7h9M2.5 10.5h5.5" },
  running: { line: "", solid: "M3.75 2.5v9L11.5 7z" },
  succeeded: { line: "M2.25 7.5l3.25 3.25 6.25-7" },
  failed: { line: "M3 3l8 8M11 3l-8 8" },
  cancelled: { line: `${RING}M3.5 10.5l7-7` },
  idle: { line: RING },
  leaving: { line: "M7 2v7M4 6.25l3 3 3-3M2.5 12h9" },
  paused: { line: "M4.75 3v8M9.25 3v8" },
};

const TONES: Record<TaskState | WorkerState, Tone> = {
  waiting: "waiting",
  queued: "queued",
  assigned: "queued",
  running: "running",
  succeeded: "succeeded",
  failed: "failed",
  cancelled: "cancelled",
  idle: "idle",
  busy: "running",
  draining: "leaving",
  disabled: "paused",
  lost: "failed",
};

export const toneOf = (state: TaskState | WorkerState = "waiting") => TONES[state];

export function Glyph({ tone }: { tone: Tone }) {
  return (
    <svg class={`glyph tone-${tone}`} viewBox="0 0 14 14" aria-hidden="true">
      <path d={SHAPES[tone].line} fill="none" />
      <path d={SHAPES[tone].solid} />
    </svg>
  );
}

export function State({ state }: { state: TaskState | WorkerState | undefined }) {
  return (
    <span class="state">
      <Glyph tone={toneOf(state)} />
      {state}
    </span>
  );
}
