import { call } from "../../api/client";
import { useLive } from "../../api/live";
import type { ChangeWorkerRequest, Worker } from "../../api/schema";
import { useIsAdmin } from "../../api/session";
import { count, pairs, plural, versionName } from "../../lib/format";
import { amountOf, describeResources, typeLabel, typesOf, usedOf } from "../../lib/resources";
import { href } from "../../lib/router";
import { Action, NumberField, readNumber, type Question } from "../../parts/confirm";
import { Events } from "../../parts/events";
import { JobLink } from "../../parts/job-table";
import { Empty, Facts, Loaded, Page, Panel } from "../../parts/layout";
import { State } from "../../parts/state";
import { Table } from "../../parts/table";
import { When } from "../../parts/time";
import { Room } from "./room";

async function change(request: Partial<ChangeWorkerRequest>) {
  const { name, state = "" } = await call("POST /v1/workers/{name}", request);
  return { done: `${name} is ${state}.` };
}

const draining = ({ name, running }: Worker): Question => ({
  title: `Drain ${name}?`,
  verb: "Drain",
  isDestructive: true,
  body: (
    <>
      <p>
        It takes nothing new, and goes on with its {plural(running, "running task")}. What still
        runs at the deadline is stopped and queued again, with no retry spent.
      </p>
      <NumberField name="deadline" label="Deadline, in minutes" hint="none" />
    </>
  ),
  run: (fields) =>
    change({ name, change: "drain", deadline_ms: readNumber(fields, "deadline", 60_000) }),
});

const enabling = ({ name }: Worker): Question => ({
  title: `Enable ${name}?`,
  verb: "Enable",
  body: <p>It takes work again, and any drain is called off.</p>,
  run: () => change({ name, change: "enable" }),
});

function Actions({ worker }: { worker: Worker }) {
  const { state } = worker;
  if (!useIsAdmin() || state === "lost") return null;
  return (
    <>
      {(state === "draining" || state === "disabled") && (
        <Action label="Enable" question={enabling(worker)} />
      )}
      {state !== "disabled" && <Action label="Drain" question={draining(worker)} />}
    </>
  );
}

function Particulars({ worker }: { worker: Worker }) {
  const { fleet, deployment, disabled_by, disabled_until_unix_ms: until } = worker;
  return (
    <Facts
      facts={{
        Node: <a href={href(["nodes"], { find: worker.node })}>{worker.node}</a>,
        Deployment: (
          <a href={href(["rollouts", deployment])}>
            {deployment}, {versionName(worker.version)}
          </a>
        ),
        Fleet: fleet && (
          <a href={href(["fleets"])}>{worker.retiring ? `${fleet}, retiring` : fleet}</a>
        ),
        Connection: worker.connected ? "up" : "down",
        Tasks: `${count(worker.running)} running, ${count(worker.prefetched)} prefetched`,
        Size: worker.size,
        Generation: worker.generation,
        Labels: pairs(worker.labels),
        Handlers: worker.handlers.join(", "),
        "Disabled by the rule": disabled_by && pairs(disabled_by.labels),
        "Enabled again": until > 0 && <When unixMs={until} />,
      }}
    />
  );
}

function Occupants({ worker }: { worker: Worker }) {
  return (
    <Panel title="What runs here">
      {typesOf(worker.capacity).map((type) => {
        const capacity = amountOf(worker.capacity, type);
        return (
          <div key={type} class="resource">
            <span>{typeLabel(type)}</span>
            <Room worker={worker} type={type} scale={capacity} />
            <span class="quiet">{usedOf(amountOf(worker.used, type), capacity, type)}</span>
          </div>
        );
      })}
      {worker.occupants.length === 0 ? (
        <Empty>No task runs here.</Empty>
      ) : (
        <Table
          label="Jobs on this worker"
          rows={worker.occupants}
          rowKey={({ job }) => job}
          columns={[
            { title: "Job", cell: ({ job, name }) => <JobLink id={job} name={name} /> },
            { title: "Queue", isMinor: true, cell: ({ queue }) => queue },
            { title: "User", isMinor: true, cell: ({ user }) => user },
            { title: "Tasks", kind: "number", cell: ({ tasks }) => count(tasks) },
            { title: "Holding", kind: "number", cell: (it) => describeResources(it.resources) },
          ]}
        />
      )}
    </Panel>
  );
}

export function WorkerPage({ name }: { name: string }) {
  const request = { name, with_occupants: true };
  const live = useLive("GET /v1/workers", request, { when: (news) => news.workers });
  const worker = live.data?.workers[0];
  return (
    <Page
      title={name}
      trail={[{ label: "Nodes", href: href(["nodes"]) }]}
      badge={worker && <State state={worker.state} />}
      tools={worker && <Actions worker={worker} />}
    >
      {worker?.fault && <p class="callout tone-failed">It is set aside: {worker.fault}</p>}
      <div class="columns main-and-side">
        <div class="stack">
          <Loaded live={live}>
            {() =>
              worker ? (
                <>
                  <div class="panel">
                    <Particulars worker={worker} />
                  </div>
                  <Occupants worker={worker} />
                </>
              ) : (
                <Empty>The pool has no worker of this name now.</Empty>
              )
            }
          </Loaded>
        </div>
        <Events subject="worker" name={name} />
      </div>
    </Page>
  );
}
