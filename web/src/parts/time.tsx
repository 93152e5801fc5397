import { serverNow } from "../api/clock";
import { Cell, useCell } from "../lib/cell";
import { duration } from "../lib/format";

const second = new Cell(0);
setInterval(() => {
  if (!document.hidden) second.set(second.value + 1);
}, 1000);

/** Draws its component again each second. */
export function useNow(): number {
  useCell(second);
  return serverNow();
}

const wholeSeconds = (ms: number) => duration(1000 * Math.round(ms / 1000));

/** "3m ago", or "in 40s". */
export function When({ unixMs }: { unixMs: number }) {
  const ageMs = useNow() - unixMs;
  const [span] = wholeSeconds(Math.abs(ageMs)).split(" ");
  const date = new Date(unixMs);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {Math.abs(ageMs) < 2000 ? "just now" : ageMs > 0 ? `${span ?? ""} ago` : `in ${span ?? ""}`}
    </time>
  );
}

/** A `toUnixMs` of 0 means that it goes on. */
export function Elapsed({ fromUnixMs, toUnixMs }: { fromUnixMs: number; toUnixMs: number }) {
  const now = useNow();
  return <>{toUnixMs ? duration(toUnixMs - fromUnixMs) : wholeSeconds(now - fromUnixMs)}</>;
}
