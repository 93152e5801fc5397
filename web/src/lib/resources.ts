// A "type" is a key of a queue's amounts: "cpu", "memory", "gpu", or the name of another resource.
import type { Resources } from "../api/schema";
import { bytes, count, decimal } from "./format";

const LABELS = new Map([
  ["cpu", "CPU"],
  ["memory", "Memory"],
  ["gpu", "GPU"],
]);

export const typeLabel = (type: string) => LABELS.get(type) ?? type;

/** Resources are named by users, so a name such as "constructor" must find nothing. */
export const amountIn = (amounts: Record<string, number>, type: string) =>
  Object.hasOwn(amounts, type) ? amounts[type] : undefined;

export function amountOf(resources: Resources | undefined, type: string): number {
  if (!resources) return 0;
  if (type === "cpu") return resources.cpu_millis;
  if (type === "memory") return resources.memory_bytes;
  if (type === "gpu") return resources.gpu_millis;
  return amountIn(resources.named, type) ?? 0;
}

export const typesOf = (resources: Resources | undefined) =>
  [...LABELS.keys(), ...Object.keys(resources?.named ?? {}).sort()].filter(
    (type) => amountOf(resources, type) > 0,
  );

export function formatAmount(amount: number, type: string): string {
  if (type === "memory") return amount ? bytes(amount) : "0";
  return LABELS.has(type) ? decimal(amount / 1000) : count(amount);
}

export const withUnit = (amount: number, type: string) =>
  formatAmount(amount, type) + (type === "memory" ? "" : ` ${typeLabel(type)}`);

/** "3 of 8 CPU" */
export const usedOf = (used: number, capacity: number, type: string) =>
  `${formatAmount(used, type)} of ${withUnit(capacity, type)}`;

export const describeResources = (resources: Resources | undefined) =>
  typesOf(resources)
    .map((type) => withUnit(amountOf(resources, type), type))
    .join(", ");
