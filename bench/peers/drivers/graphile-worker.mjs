// graphile-worker on PostgreSQL, with fsync and synchronous_commit left on.
import { once } from "node:events";
import {
  HOST,
  NOBODY,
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
  until,
  workload,
} from "../lib.mjs";

const { Logger, makeWorkerUtils, run } = require("graphile-worker");
const { Client } = require("pg");
const connectionString = `postgres://bench@${HOST}/postgres`;
const BIN = "usr/lib/postgresql/15/bin";
const JOBS = "graphile_worker._private_jobs";

// The configuration on graphile-worker's performance page.
const BATCHING = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};

async function work() {
  const handled = countHandled();
  await run({
    connectionString,
    logger: new Logger(() => () => {}),
    taskList: { noop: (_, { job }) => handled(job.id) },
    preset: { worker: workload === "queue" ? BATCHING : { concurrentJobs: 1 } },
  });
  process.send("ready");
}

async function startPostgres() {
  // PostgreSQL runs unprivileged, from a copy because that user may be unable to read the cache.
  sh(`cp -a "$DEB_ROOT/usr" . && install -d -o ${NOBODY.uid} data`);
  sh(`${BIN}/initdb -D data -U bench -A trust && sync`, NOBODY);
  startServer(
    `${BIN}/postgres -D data -h ${HOST} -c unix_socket_directories= -c shared_buffers=1GB`,
    NOBODY,
  );
  return until(async () => {
    const client = new Client({ connectionString });
    await client.connect();
    return client;
  });
}

async function measureQueue(db, utils, worker) {
  const elapsed = await seconds(async () => {
    await submitAll({ batch: 1000, lanes: 1 }, (batch) =>
      utils.addJobs(batch.map(() => ({ identifier: "noop", payload: PAYLOAD }))),
    );
    await worker.finished;
    // Completing a job deletes its row.
    await until(async () => (await db.query(`select from ${JOBS} limit 1`)).rowCount === 0, 2);
  });
  return { seconds: elapsed, completed: await worker.finished };
}

async function measureLatency(db, utils) {
  // Jobs have no results, so a trigger notifies the submitter when a completion commits.
  await db.query(`
    create function notify_done() returns trigger language plpgsql
      as $$ begin perform pg_notify('done', old.id::text); return null; end $$;
    create trigger done after delete on ${JOBS} for each row execute function notify_done();
    listen done`);
  return latency(async () => {
    const [[notice], job] = await Promise.all([
      once(db, "notification"),
      utils.addJob("noop", PAYLOAD),
    ]);
    return notice.payload === job.id;
  });
}

async function drive() {
  const db = await startPostgres();
  const utils = await makeWorkerUtils({ connectionString, logger: new Logger(() => () => {}) });
  await utils.migrate();
  const worker = await startWorker();
  const result = await (workload === "queue" ? measureQueue : measureLatency)(db, utils, worker);
  const { version } = require(`${process.env.NODE_PATH}/graphile-worker/package.json`);
  const postgres = (await db.query("show server_version")).rows[0].server_version.split(" ")[0];
  report({ version: `${version}, PostgreSQL ${postgres}`, durable: true, ...result });
}

await (isWorker ? work() : drive());
