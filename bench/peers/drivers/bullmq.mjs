// BullMQ on Redis, which syncs its append-only file before every reply.
import {
  HOST,
  PAYLOAD,
  countHandled,
  isWorker,
  latency,
  report,
  require,
  seconds,
  sh,
  startServer,
  startWorker,
  submitAll,
  untilListening,
  workload,
} from "../lib.mjs";

const { Queue, QueueEvents, Worker } = require("bullmq");
const connection = { host: HOST, port: 6379 };

async function work() {
  const handled = countHandled();
  const concurrency = workload === "queue" ? 300 : 1;
  const worker = new Worker("bench", async () => "ok", { connection, concurrency });
  worker.on("completed", (job) => handled(job.id)); // Fires once Redis has acknowledged.
  await worker.waitUntilReady();
  process.send("ready");
}

async function measureQueue(queue, worker) {
  const elapsed = await seconds(async () => {
    await submitAll({ batch: 1000, lanes: 1 }, (batch) =>
      queue.addBulk(batch.map(() => ({ name: "noop", data: PAYLOAD }))),
    );
    await worker.finished;
  });
  return { seconds: elapsed, completed: await queue.getCompletedCount() };
}

async function measureLatency(queue) {
  const events = new QueueEvents("bench", { connection });
  await events.waitUntilReady();
  return latency(async () => {
    const job = await queue.add("noop", PAYLOAD);
    return (await job.waitUntilFinished(events)) === "ok";
  });
}

async function drive() {
  startServer(
    `redis-server --bind ${HOST} --appendonly yes --appendfsync always --maxmemory-policy noeviction --save`,
  );
  await untilListening(connection.port);
  const queue = new Queue("bench", { connection });
  await queue.waitUntilReady();
  const worker = await startWorker();
  const result = await (workload === "queue" ? measureQueue : measureLatency)(queue, worker);
  const redis = sh("redis-server --version").match(/v=(\S+)/)[1];
  report({
    version: `${require("bullmq/package.json").version}, Redis ${redis}`,
    durable: true,
    ...result,
  });
}

await (isWorker ? work() : drive());
