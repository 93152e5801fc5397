import { anyJob } from "../api/changes";
import { useLive, useLoaded } from "../api/live";
import { readJobs } from "../api/pages";
import type { Demand, History, History_Point, Overview as Pool } from "../api/schema";
import { count, duration, pairs, percent, plural } from "../lib/format";
import { fraction } from "../lib/numbers";
import { amountIn, amountOf, describeResources, usedOf } from "../lib/resources";
import { href, setQuery, usePlace } from "../lib/router";
import { Chart, type Series } from "../parts/chart";
import { Choice } from "../parts/controls";
import { Events } from "../parts/events";
import { JobTable } from "../parts/job-table";
import { Empty, Figure, Loaded, Page, Panel } from "../parts/layout";
import { Count, Table } from "../parts/table";

const PERIODS = new Map([
  ["15m", 15 * 60_000],
  ["1h", 3_600_000],
  ["6h", 6 * 3_600_000],
  ["24h", 24 * 3_600_000],
]);
const JOBS_SHOWN = 8;

function Figures({ pool }: { pool: Pool | undefined }) {
  const tree = useLive("GET /v1/queues", {}, { when: (news) => news.queues || news.workers }).data;
  const root = tree?.queues[0];
  if (!pool || !root) return <dl class="figures" />;
  const usage = (type: string, label: string) => {
    const capacity = amountOf(tree.capacity, type);
    const used = amountIn(root.used, type) ?? 0;
    return (
      <Figure label={label} note={capacity ? usedOf(used, capacity, type) : "none is offered"}>
        {capacity ? percent(Math.round(100 * fraction(used, capacity)) / 100) : "–"}
      </Figure>
    );
  };
  const workers = {
    busy: pool.busy + pool.assigned,
    idle: pool.idle,
    disabled: pool.disabled,
    lost: pool.lost,
  };
  const states = Object.entries(workers).filter(([, number]) => number > 0);
  return (
    <dl class="figures">
      <Figure label="Running tasks" note={plural(root.jobs, "unfinished job")}>
        {count(root.running)}
      </Figure>
      <Figure label="Queued tasks" note={`and ${count(root.waiting)} waiting`}>
        {count(root.queued + root.prefetched)}
      </Figure>
      <Figure
        label="Workers"
        note={states.map(([state, number]) => `${count(number)} ${state}`).join(", ") || "none yet"}
      >
        {count(pool.registered)}
      </Figure>
      {usage("cpu", "CPU reserved")}
      {usage("memory", "Memory reserved")}
      {amountOf(tree.capacity, "gpu") > 0 && usage("gpu", "GPU reserved")}
    </dl>
  );
}

type Measure = (point: History_Point) => number | undefined;

function Charts({ history: { points, step_ms, now_unix_ms } }: { history: History }) {
  // The last step is still going on, so a rate or a percentile of it would mislead.
  const whole = points.slice(0, -1);
  const chart = (of: History_Point[], series: [Omit<Series, "values">, Measure][]) => ({
    unixMs: of.map((point) => Math.min(point.at_unix_ms + step_ms, now_unix_ms)),
    series: series.map(([look, measure]) => ({
      ...look,
      values: of.map((point) => measure(point) ?? null),
    })),
  });
  const perSecond = (attempts: number) => (1000 * attempts) / step_ms;
  const early = whole.length < 2 && <Empty>The chart begins after {duration(2 * step_ms)}.</Empty>;
  return (
    <div class="charts">
      <Panel title="Throughput" note="attempts a second">
        {early || (
          <Chart
            label="Throughput"
            unit="rate"
            {...chart(whole, [
              [
                { label: "Succeeded", tone: "succeeded", stroke: "area" },
                (p) => perSecond(p.succeeded),
              ],
              [{ label: "Failed", tone: "failed", stroke: "dashed" }, (p) => perSecond(p.failed)],
            ])}
          />
        )}
      </Panel>
      <Panel title="Backlog" note="tasks">
        {early || (
          <Chart
            label="Backlog"
            unit="tasks"
            {...chart(points, [
              [{ label: "Queued", tone: "queued", stroke: "area" }, (p) => p.queued],
              [{ label: "Waiting", tone: "waiting", stroke: "dashed" }, (p) => p.waiting],
              [{ label: "Running", tone: "running", stroke: "line" }, (p) => p.running],
            ])}
          />
        )}
      </Panel>
      <Panel title="Wait" note="before a task starts">
        {early || (
          <Chart
            label="Wait"
            unit="ms"
            {...chart(whole, [
              [{ label: "Median", tone: "queued", stroke: "line" }, (p) => p.wait_p50_ms],
              [
                { label: "95th percentile", tone: "queued", stroke: "dotted" },
                (p) => p.wait_p95_ms,
              ],
            ])}
          />
        )}
      </Panel>
    </div>
  );
}

function UnfinishedJobs() {
  const request = { unfinished_only: true, newest_first: true, limit: JOBS_SHOWN };
  const live = useLoaded("", (signal) => readJobs(request, signal), { when: anyJob });
  return (
    <Panel
      title="Unfinished jobs"
      note={live.data?.next !== undefined && "the newest"}
      tools={<a href={href(["jobs"], { state: "unfinished" })}>See all</a>}
    >
      <Loaded live={live}>
        {({ items }) =>
          items.length > 0 ? (
            <JobTable jobs={items} isBrief />
          ) : (
            <Empty command="muster submit --array 1-100 -- sleep 1">
              No job is running or waiting.
            </Empty>
          )
        }
      </Loaded>
    </Panel>
  );
}

const describeClass = ({ capacity, size, labels }: Demand) =>
  [describeResources(capacity), size, pairs(labels)].filter(Boolean).join(", ");

function UnmetDemand({ demand }: { demand: Demand[] }) {
  return (
    <Panel title="Unmet demand" note="queued tasks, by the workers that suit them best">
      <Table
        label="Unmet demand"
        rows={demand.toSorted((a, b) => b.tasks - a.tasks)}
        rowKey={(row) => demand.indexOf(row)}
        columns={[
          { title: "Kind of worker", kind: "prose", cell: describeClass },
          {
            title: "Deployment",
            isMinor: true,
            cell: (row) => row.deployment + (row.version && `:${row.version}`),
          },
          { title: "Workers", kind: "number", cell: (row) => <Count value={row.workers} /> },
          { title: "Tasks", kind: "number", cell: (row) => count(row.tasks) },
        ]}
      />
    </Panel>
  );
}

export function Overview() {
  const { period: wanted = "" } = usePlace().query;
  const period = PERIODS.has(wanted) ? wanted : "15m";
  const request = { period_ms: PERIODS.get(period) };
  const history = useLive("GET /v1/history", request, { everyMs: 2500 });
  const pool = useLive(
    "GET /v1/overview",
    {},
    { when: (news) => news.workers || news.queues },
  ).data;
  return (
    <Page
      title="Overview"
      tools={
        <Choice
          label="Period"
          value={period}
          options={[...PERIODS.keys()].map((each) => [each, each])}
          onChange={(period) => setQuery({ period })}
        />
      }
    >
      {pool?.registered === 0 && (
        <p class="callout">
          No worker is connected, so nothing can run. Start one with <code>muster worker</code>.
        </p>
      )}
      <Figures pool={pool} />
      <Loaded live={history}>{(history) => <Charts history={history} />}</Loaded>
      <div class="columns main-and-side">
        <div class="stack">
          <UnfinishedJobs />
          {pool && pool.demand.length > 0 && <UnmetDemand demand={pool.demand} />}
        </div>
        <Events />
      </div>
    </Page>
  );
}
