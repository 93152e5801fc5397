// Shared by the Node.js drivers. A driver is the producer; it runs its own file again as the worker.
import { execFileSync, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export const workload = process.argv[2];
export const n = Number(process.argv[3]);
export const isWorker = Boolean(process.send);
export const require = createRequire(import.meta.url); // Unlike import, it follows NODE_PATH.
export const HOST = "127.0.0.1";
export const PAYLOAD = "x".repeat(100);
export const NOBODY = { uid: 65534, gid: 65534 };
const WARM_UP = 50;

export const sh = (command, options) =>
  execFileSync("sh", ["-c", command], { encoding: "utf8", ...options }).trim();
export const range = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);
export const report = (fields) => console.log(JSON.stringify(fields));

function supervise(child) {
  return child.on("exit", (status) => {
    throw new Error(`${child.spawnargs.join(" ")} ended early with status ${status}`);
  });
}

export function startServer(commandLine, options) {
  const [command, ...args] = commandLine.trim().split(/\s+/);
  supervise(spawn(command, args, { stdio: ["ignore", 2, 2], ...options }));
}

// A worker sends one message when it is ready and, in `queue`, a second when it has handled N tasks.
export async function startWorker() {
  const worker = supervise(
    fork(process.argv[1], process.argv.slice(2), { stdio: ["ignore", 2, 2, "ipc"] }),
  );
  await once(worker, "message");
  return { finished: once(worker, "message").then(([message]) => message) };
}

// Returns a function to call with each handled task's id.
export function countHandled() {
  const ids = new Set();
  return (id) => {
    if (ids.add(id).size === n && workload === "queue") process.send(ids.size);
  };
}

// Polls until check() is truthy, treating errors as "not yet". `run` enforces the deadline.
export async function until(check, intervalMs = 10) {
  for (;;) {
    const value = await Promise.resolve()
      .then(check)
      .catch(() => false);
    if (value) return value;
    await sleep(intervalMs);
  }
}

export async function dial(port) {
  const socket = connect({ host: HOST, port, noDelay: true });
  await once(socket, "connect");
  return socket;
}

export const untilListening = (port) => until(async () => (await dial(port)).destroy());

export async function seconds(action) {
  const start = performance.now();
  await action();
  return (performance.now() - start) / 1000;
}

// Calls submit(indices) over 0..N in batches, with up to `lanes` calls in flight.
export async function submitAll({ batch, lanes }, submit) {
  let next = 0;
  await Promise.all(
    range(0, lanes).map(async () => {
      while (next < n) await submit(range(next, (next = Math.min(next + batch, n))));
    }),
  );
}

// Times N calls of roundTrip(index), one at a time. The untimed check(result) says whether each was right.
export async function latency(roundTrip, check = Boolean) {
  const outcome = { completed: 0, samples_ms: [] };
  for (const i of range(0, WARM_UP)) await check(await roundTrip(n + i));
  for (const i of range(0, n)) {
    const start = performance.now();
    const result = await roundTrip(i);
    outcome.samples_ms.push(performance.now() - start);
    if (await check(result)) outcome.completed++;
  }
  return outcome;
}
