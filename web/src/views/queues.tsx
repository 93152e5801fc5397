import { useState } from "preact/hooks";
import { useLive } from "../api/live";
import type { Queue } from "../api/schema";
import { decimal } from "../lib/format";
import { extent } from "../lib/numbers";
import { amountIn, amountOf, formatAmount, typeLabel, typesOf, withUnit } from "../lib/resources";
import { href } from "../lib/router";
import { Bar, Key } from "../parts/bar";
import { useResourceChoice } from "../parts/controls";
import { Empty, Loaded, Page, Panel } from "../parts/layout";
import { Count, None, Pager, Table, usePaging, type Column } from "../parts/table";

const PAGE_SIZE = 200;

function ShareBar({ queue, type, scale }: { queue: Queue; type: string; scale: number }) {
  const [guaranteed = 0, used = 0, borrowed = 0, max] = [
    queue.guaranteed,
    queue.used,
    queue.borrowed,
    queue.max,
  ].map((amounts) => amountIn(amounts, type));
  const label = Object.entries({ guaranteed, used, borrowed })
    .map(([what, amount]) => `${withUnit(amount, type)} ${what}`)
    .join(", ");
  return (
    <div class="share">
      <Bar
        total={scale}
        label={label}
        segments={[
          { tone: "running", value: used - borrowed },
          { tone: "running", pattern: "hatched", value: borrowed },
        ]}
      />
      {guaranteed > 0 && <span class="guarantee" style={{ width: extent(guaranteed, scale) }} />}
      {max !== undefined && max < scale && (
        <span class="limit" style={{ left: extent(max, scale) }} />
      )}
    </div>
  );
}

function Name({
  queue,
  isFolded,
  onFold,
}: {
  queue: Queue;
  isFolded: boolean;
  onFold: () => void;
}) {
  const names = queue.path.split(".");
  const remark = queue.draining ? "draining" : queue.origin !== "configured" && queue.origin;
  return (
    <span class="branch" style={{ paddingLeft: `${1.125 * (names.length - 1)}rem` }}>
      {queue.is_parent ? (
        <button
          class="fold"
          aria-expanded={!isFolded}
          aria-label={`Queues under ${queue.path}`}
          onClick={onFold}
        />
      ) : (
        <span class="fold" />
      )}
      <a class="clipped" href={href(["jobs"], { queue: queue.path })} title={queue.path}>
        {names.at(-1)}
      </a>
      {remark && <span class="tag">{remark}</span>}
    </span>
  );
}

function Tree({ queues, type, capacity }: { queues: Queue[]; type: string; capacity: number }) {
  const [folded, setFolded] = useState<string[]>([]);
  const toggle = (path: string) =>
    setFolded(folded.includes(path) ? folded.filter((each) => each !== path) : [...folded, path]);
  const visible = queues.filter(({ path }) => !folded.some((each) => path.startsWith(`${each}.`)));
  const paging = usePaging("");
  const [from, to] = [paging.cursor ?? 0, (paging.cursor ?? 0) + PAGE_SIZE];

  // Guarantees may promise more than the pool has, and prefetched tasks count as use.
  const root = [queues[0]?.guaranteed, queues[0]?.used].map((it) => amountIn(it ?? {}, type) ?? 0);
  const scale = Math.max(capacity, ...root);
  const amounts = (
    title: string,
    field: "guaranteed" | "used" | "borrowed" | "max",
  ): Column<Queue> => ({
    title,
    kind: "number",
    isMinor: true,
    cell: (queue) => {
      const amount = amountIn(queue[field], type);
      const isShown = amount !== undefined && (amount > 0 || field === "max");
      return isShown ? formatAmount(amount, type) : <None />;
    },
  });
  const counts = (title: string, measure: (queue: Queue) => number): Column<Queue> => ({
    title,
    kind: "number",
    isMinor: title !== "Queued",
    cell: (queue) => <Count value={measure(queue)} />,
  });
  return (
    <>
      <Table
        label="Queues"
        rows={visible.slice(from, to)}
        rowKey={(queue) => queue.path}
        columns={[
          {
            title: "Queue",
            cell: (queue) => (
              <Name
                queue={queue}
                isFolded={folded.includes(queue.path)}
                onFold={() => toggle(queue.path)}
              />
            ),
          },
          {
            title: "Share of the pool",
            kind: "wide",
            cell: (queue) => <ShareBar queue={queue} type={type} scale={scale} />,
          },
          amounts("Guaranteed", "guaranteed"),
          amounts("Used", "used"),
          amounts("Borrowed", "borrowed"),
          amounts("Max", "max"),
          {
            title: "Weight",
            kind: "number",
            isMinor: true,
            cell: (queue) => (queue === queues[0] ? <None /> : decimal(queue.weight)),
          },
          counts("Jobs", (queue) => queue.jobs),
          counts("Running", (queue) => queue.running),
          counts("Queued", (queue) => queue.queued + queue.prefetched),
          counts("Waiting", (queue) => queue.waiting),
        ]}
      />
      <Pager paging={paging} next={to < visible.length ? to : undefined} />
    </>
  );
}

export function Queues() {
  const live = useLive("GET /v1/queues", {}, { when: (news) => news.queues || news.workers });
  const promised = Object.keys(live.data?.queues[0]?.guaranteed ?? {});
  const types = new Set(["cpu", ...typesOf(live.data?.capacity), ...promised]);
  const [type, resourceChoice] = useResourceChoice([...types]);
  const capacity = amountOf(live.data?.capacity, type);
  return (
    <Page title="Queues" tools={resourceChoice}>
      <Loaded live={live}>
        {({ queues }) => (
          <Panel
            title={typeLabel(type)}
            note={`the pool has ${formatAmount(capacity, type)}`}
            tools={
              <ul class="legend">
                <Key swatch="guarantee">Guaranteed</Key>
                <Key swatch="fill tone-running">Used within it</Key>
                <Key swatch="fill tone-running hatched">Borrowed</Key>
                <Key swatch="limit">Maximum</Key>
              </ul>
            }
          >
            <Tree queues={queues} type={type} capacity={capacity} />
            {promised.length === 0 && (
              <Empty command="muster queue apply queues.yaml">
                No queue has a guarantee, so all that they use is borrowed. A queue file gives each
                team its own.
              </Empty>
            )}
          </Panel>
        )}
      </Loaded>
    </Page>
  );
}
