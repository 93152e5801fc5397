import type { ComponentChildren } from "preact";
import { extent } from "../lib/numbers";
import type { Tone } from "./state";

export interface Fill {
  tone: Tone;
  isHatched?: boolean;
}

export interface Segment extends Fill {
  value: number;
}

export const fillClass = ({ tone, isHatched }: Fill) =>
  `fill tone-${tone}${isHatched ? " hatched" : ""}`;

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
