import type { Bytes } from "../api/schema";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number) => whole.format(value);
export const decimal = (value: number) => (value >= 100 ? whole : threeDigits).format(value);
export const compact = (value: number) => short.format(value);
export const percent = (fraction: number) => `${decimal(100 * fraction)}%`;
export const plural = (value: number, noun: string) =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalised = (words: string) => words.charAt(0).toUpperCase() + words.slice(1);

export function bytes(value: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${decimal(value / 1024 ** power)} ${units[power] ?? ""}`;
}

export function duration(ms: number): string {
  if (ms <= 0) return "0s";
  if (ms < 0.9995) return `${decimal(1000 * ms)}µs`;
  if (ms < 999.5) return `${decimal(ms)}ms`;
  if (ms < 9950) return `${decimal(Math.round(ms / 100) / 10)}s`;
  const s = Math.round(ms / 1000);
  const pair = (large: number, largeUnit: string, small: number, smallUnit: string) =>
    `${Math.floor(large)}${largeUnit}${small >= 1 ? ` ${Math.floor(small)}${smallUnit}` : ""}`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return pair(s / 60, "m", s % 60, "s");
  if (s < 86400) return pair(s / 3600, "h", (s % 3600) / 60, "m");
  return pair(s / 86400, "d", (s % 86400) / 3600, "h");
}

export const clockTime = (unixMs: number, withSeconds = true) =>
  new Date(unixMs).toLocaleTimeString("en-GB", { timeStyle: withSeconds ? "medium" : "short" });

export const calendarDay = (unixMs: number) =>
  new Date(unixMs).toLocaleDateString("en-GB", { day: "numeric", month: "short" });

export function text(value: Bytes | undefined): string {
  if (typeof value !== "object") return value ?? "";
  return new TextDecoder().decode(binary(value));
}

export function binary(value: Bytes): Uint8Array {
  if (typeof value === "string") return new TextEncoder().encode(value);
  return Uint8Array.from(atob(value.base64), (character) => character.charCodeAt(0));
}

/** As one would type it to a shell. */
export const shellWord = (word: string) =>
  /^[\w@%+=:,./{}-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export const pairs = (map: Record<string, string>) =>
  Object.entries(map)
    .map(([name, value]) => `${name}=${value}`)
    .sort()
    .join(", ");

export const versionName = (version: string) => version || "unversioned";
export const jobName = (id: number, name: string) => name || `job ${id}`;
