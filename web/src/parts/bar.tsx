import type { ComponentChildren } from "preact";
import type { TaskState } from "../api/schema";
import { extent } from "../lib/numbers";
import { toneOf, type Tone } from "./state";

export interface Fill {
  tone: Tone;
  /** Neighbours differ in this as well as in colour. Default: solid. */
  pattern?: "hatched" | "pale";
}

export interface Segment extends Fill {
  value: number;
}

export const fillClass = ({ tone, pattern }: Fill) => `fill tone-${tone} ${pattern ?? ""}`;

/** Work that is not done must not look like work that is. */
export const fillOfTasks = (state: TaskState | undefined): Fill => ({
  tone: toneOf(state),
  pattern: state === "failed" ? "hatched" : state === "running" ? "pale" : undefined,
});

interface BarProps {
  segments: Segment[];
  total: number;
  /** The same in words. */
  label: string;
  children?: ComponentChildren;
}

export function Bar({ segments, total, label, children }: BarProps) {
  return (
    <div class="bar" role="img" aria-label={label} title={label}>
      {segments.map(
        (segment, index) =>
          segment.value > 0 && (
            <span
              key={index}
              class={fillClass(segment)}
              style={{ width: extent(segment.value, total) }}
            />
          ),
      )}
      {children}
    </div>
  );
}

/** An entry in a legend. */
export function Key({ swatch, children }: { swatch: string; children: ComponentChildren }) {
  return (
    <li>
      <span class={`swatch ${swatch}`} />
      {children}
    </li>
  );
}
