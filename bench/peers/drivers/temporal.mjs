// Temporal's development server on a synced SQLite file. A task is an activity: `queue` schedules
// them in batches from workflows, and `latency` starts each as a standalone activity.
import { symlinkSync, writeFileSync } from "node:fs";
import {
  HOST,
  PAYLOAD,
  isWorker,
  latency,
  report,
  require,
  seconds,
  sh,
  startServer,
  startWorker,
  submitAll,
  until,
  untilListening,
  workload,
} from "../lib.mjs";

const { Client, Connection } = require("@temporalio/client");
const PORT = 7233;
const address = `${HOST}:${PORT}`;
const taskQueue = "bench";
const BATCH = 100;
const WORKFLOWS = `
  const { noop } = require("@temporalio/workflow").proxyActivities({ startToCloseTimeout: "60s" });
  exports.fanOut = (payloads) => Promise.all(payloads.map((payload) => noop(payload)));`;

async function work() {
  const { NativeConnection, Worker } = require("@temporalio/worker");
  writeFileSync("workflows.js", WORKFLOWS);
  symlinkSync(process.env.NODE_PATH, "node_modules"); // For the workflow bundler.
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue,
    activities: { noop: async () => "ok" },
    workflowsPath: `${process.cwd()}/workflows.js`,
    maxConcurrentActivityTaskExecutions: 5 * BATCH,
    maxConcurrentActivityTaskPolls: 20,
    maxEagerActivityReservationsPerWorkflowTask: BATCH,
  });
  process.send("ready");
  await worker.run();
}

async function startTemporal() {
  startServer(
    `temporal server start-dev --headless --ip ${HOST} --port ${PORT} --db-filename temporal.db
    --disable-config-file --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=FULL
    --dynamic-config-value frontend.enableServerVersionCheck=false
    --dynamic-config-value activity.enableStandalone=true
    --dynamic-config-value history.transferProcessorMaxPollRPS=1000
    --dynamic-config-value system.enableActivityEagerExecution=true
    --dynamic-config-value matching.numTaskqueueReadPartitions=1
    --dynamic-config-value matching.numTaskqueueWritePartitions=1`,
    { env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: "1" } },
  );
  await untilListening(PORT);
  const connection = await until(() => Connection.connect({ address }));
  await until(() => connection.workflowService.describeNamespace({ namespace: "default" }));
  return new Client({ connection });
}

async function measureQueue({ workflow }) {
  let completed = 0;
  const elapsed = await seconds(() =>
    submitAll({ batch: BATCH, lanes: 4 }, async (batch) => {
      const args = [batch.map(() => PAYLOAD)];
      const results = await workflow.execute("fanOut", {
        workflowId: `batch-${batch[0]}`,
        taskQueue,
        args,
      });
      completed += results.filter((result) => result === "ok").length;
    }),
  );
  return { seconds: elapsed, completed };
}

const measureLatency = ({ activity }) =>
  latency(
    (i) =>
      activity.execute("noop", {
        id: `task-${i}`,
        taskQueue,
        args: [PAYLOAD],
        startToCloseTimeout: "60s",
      }),
    (result) => result === "ok",
  );

async function drive() {
  let client;
  const ready_s = await seconds(async () => (client = await startTemporal()));
  let result = { ready_s, completed: 1 };
  if (workload !== "startup") {
    await startWorker();
    result = await (workload === "queue" ? measureQueue : measureLatency)(client);
  }
  const server = sh("temporal --version").match(/Server ([\d.]+)/)[1];
  const sdk = require("@temporalio/client/package.json").version;
  report({ version: `server ${server}, SDK ${sdk}`, durable: true, ...result });
}

await (isWorker ? work() : drive());
