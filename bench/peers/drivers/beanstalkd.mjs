// beanstalkd, syncing its log on every write. It has no batch commands, so commands are pipelined.
import assert from "node:assert";
import { createInterface } from "node:readline";
import {
  HOST,
  PAYLOAD,
  countHandled,
  dial,
  isWorker,
  latency,
  range,
  report,
  seconds,
  sh,
  startServer,
  startWorker,
  submitAll,
  untilListening,
  workload,
} from "../lib.mjs";

const PORT = 11300;
const put = (body) => `put 0 0 60 ${body.length}\r\n${body}`;

async function open() {
  const socket = await dial(PORT);
  const lines = createInterface({ input: socket, crlfDelay: Infinity })[Symbol.asyncIterator]();
  const line = async () => (await lines.next()).value;
  const send = (...commands) => socket.write(commands.join("\r\n") + "\r\n");
  const expect = async (word) => {
    const reply = (await line()).split(" ");
    assert.equal(reply[0], word);
    return reply[1];
  };
  const call = (command, word) => (send(command), expect(word));
  const reserve = async () => ({ id: await call("reserve", "RESERVED"), body: await line() });
  return { line, send, expect, call, reserve };
}

async function work() {
  const handled = countHandled();
  const connections = await Promise.all(range(0, workload === "queue" ? 8 : 1).map(open));
  process.send("ready");
  await Promise.all(
    connections.map(async (tube) => {
      await tube.call("use results", "USING");
      for (;;) {
        const { id } = await tube.reserve();
        if (workload === "latency") await tube.call(put("ok"), "INSERTED");
        await tube.call(`delete ${id}`, "DELETED");
        handled(id);
      }
    }),
  );
}

async function measureQueue(tube, worker) {
  const elapsed = await seconds(async () => {
    await submitAll({ batch: 1000, lanes: 1 }, async (batch) => {
      tube.send(...batch.map(() => put(PAYLOAD)));
      for (let i = 0; i < batch.length; i++) await tube.expect("INSERTED");
    });
    await worker.finished;
  });
  await tube.call("stats-tube default", "OK");
  for (;;) {
    const [key, value] = (await tube.line()).split(": ");
    if (key === "cmd-delete") return { seconds: elapsed, completed: Number(value) };
  }
}

// Jobs have no results, so the worker replies on a second tube.
async function measureLatency(tube) {
  await tube.call("watch results", "WATCHING");
  await tube.call("ignore default", "WATCHING");
  return latency(
    async () => {
      await tube.call(put(PAYLOAD), "INSERTED");
      return tube.reserve();
    },
    ({ id, body }) => tube.call(`delete ${id}`, "DELETED").then(() => body === "ok"),
  );
}

async function drive() {
  startServer(`beanstalkd -l ${HOST} -p ${PORT} -b . -f0`);
  await untilListening(PORT);
  const worker = await startWorker();
  const result = await (workload === "queue" ? measureQueue : measureLatency)(await open(), worker);
  report({ version: sh("beanstalkd -v").split(" ")[1], durable: true, ...result });
}

await (isWorker ? work() : drive());
