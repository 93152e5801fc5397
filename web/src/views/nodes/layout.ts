import type { Occupant, Worker } from "../../api/schema";
import { pairs } from "../../lib/format";
import { fraction, sum } from "../../lib/numbers";
import { amountOf } from "../../lib/resources";

export interface Node {
  name: string;
  workers: Worker[];
  /** Of one resource, and without its lost workers. */
  used: number;
  capacity: number;
}

export const fullness = ({ used, capacity }: Node) => fraction(used, capacity);

const { compare } = new Intl.Collator("en", { numeric: true });

/** In order of name, so that nothing moves as the load changes. */
export function groupByNode(workers: Worker[], type: string): Node[] {
  const byNode = new Map<string, Worker[]>();
  for (const worker of workers) {
    const neighbours = byNode.get(worker.node);
    if (neighbours) neighbours.push(worker);
    else byNode.set(worker.node, [worker]);
  }
  return [...byNode]
    .sort(([a], [b]) => compare(a, b))
    .map(([name, workers]) => {
      const present = workers.filter(({ state }) => state !== "lost");
      return {
        name,
        workers: workers.sort((a, b) => compare(a.name, b.name)),
        used: sum(present, (worker) => amountOf(worker.used, type)),
        capacity: sum(present, (worker) => amountOf(worker.capacity, type)),
      };
    });
}

const mentions = (sought: string, ...texts: (string | undefined)[]) =>
  texts.some((text) => text?.toLowerCase().includes(sought.trim().toLowerCase()));

export const occupantMatches = ({ job, name, queue, user }: Occupant, sought: string) =>
  String(job) === sought.trim() || mentions(sought, name, queue, user);

export const workerMatches = (worker: Worker, sought: string) =>
  mentions(
    sought,
    worker.name,
    worker.node,
    worker.state,
    worker.fleet,
    `${worker.deployment}:${worker.version}`,
    pairs(worker.labels),
  );

/** The `size` workers from the `from`th on, under their nodes. */
export function pageOf(nodes: Node[], from: number, size: number): Node[] {
  let start = 0;
  return nodes.flatMap((node) => {
    const offset = from - start;
    start += node.workers.length;
    const workers = node.workers.slice(Math.max(offset, 0), Math.max(offset + size, 0));
    return workers.length > 0 ? [{ ...node, workers }] : [];
  });
}
