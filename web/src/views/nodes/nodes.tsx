import { call } from "../../api/client";
import { useLoaded } from "../../api/live";
import type { Worker } from "../../api/schema";
import { count, plural } from "../../lib/format";
import { greatest, sum } from "../../lib/numbers";
import { amountOf, typeLabel, typesOf, usedOf } from "../../lib/resources";
import { href, setQuery, usePlace } from "../../lib/router";
import { Choice, Filter, useResourceChoice } from "../../parts/controls";
import { Empty, Loaded, Page, Panel } from "../../parts/layout";
import { Glyph, toneOf } from "../../parts/state";
import { Pager, usePaging } from "../../parts/table";
import { fullness, groupByNode, occupantMatches, pageOf, workerMatches, type Node } from "./layout";
import { Room } from "./room";

const WORKERS_PER_CALL = 1000;
const WORKERS_PER_PAGE = 120;
// Beyond these, a column has no room for a name, and then none for a gap.
const MAX_NAMED_COLUMNS = 16;
const MAX_SEPARATE_COLUMNS = 150;

async function readWorkers(signal: AbortSignal): Promise<Worker[]> {
  const workers: Worker[] = [];
  let cursor = "";
  do {
    const request = { cursor, limit: WORKERS_PER_CALL, with_occupants: true };
    const page = await call("GET /v1/workers", request, { signal });
    workers.push(...page.workers);
    cursor = page.next_cursor;
  } while (cursor);
  return workers;
}

/** Every node as a column, fullest first. Tight packing is a cliff, and spreading a plateau. */
function Packing({ nodes, type }: { nodes: Node[]; type: string }) {
  const present = nodes
    .filter(({ capacity }) => capacity > 0)
    .sort((a, b) => fullness(b) - fullness(a));
  const levels = present.map(fullness);
  const width = levels.length > MAX_SEPARATE_COLUMNS ? 1 : 0.9;
  const columns = (heights: number[]) =>
    heights.map((height, x) => `M${x + (1 - width) / 2} 1v${-height}h${width}v${height}z`).join("");
  const tally = {
    full: levels.filter((level) => level === 1).length,
    "partly used": levels.filter((level) => level > 0 && level < 1).length,
    empty: levels.filter((level) => level === 0).length,
  };
  const [used, capacity] = [sum(present, (it) => it.used), sum(present, (it) => it.capacity)];
  return (
    <Panel
      title="Packing"
      note={`${usedOf(used, capacity, type)}, on ${plural(present.length, "node")}`}
      tools={
        <ul class="legend">
          {Object.entries(tally).map(([words, nodes]) => (
            <li key={words}>
              <b>{count(nodes)}</b> {words}
            </li>
          ))}
        </ul>
      }
    >
      {levels.length > 1 && (
        <div class="packing" style={{ maxWidth: `${9 * levels.length}rem` }}>
          <svg
            role="img"
            aria-label="A column for each node, fullest first"
            viewBox={`0 0 ${levels.length} 1`}
            preserveAspectRatio="none"
          >
            <path class="track" d={columns(levels.map(() => 1))} />
            <path d={columns(levels)} />
          </svg>
          {levels.length <= MAX_NAMED_COLUMNS && (
            <ol class="minor">
              {present.map(({ name }) => (
                <li key={name} class="clipped">
                  {name}
                </li>
              ))}
            </ol>
          )}
        </div>
      )}
    </Panel>
  );
}

function NodeCard({ node, type, find }: { node: Node; type: string; find: string }) {
  const scale = greatest(node.workers, (worker) => amountOf(worker.capacity, type));
  return (
    <section class="panel node" aria-label={`Node ${node.name}`}>
      <header>
        <h2 class="clipped">{node.name}</h2>
        <span class="tools quiet">{usedOf(node.used, node.capacity, type)}</span>
      </header>
      <ul>
        {node.workers.map((worker) => (
          <li key={worker.name}>
            <a
              class="state"
              href={href(["nodes", worker.name])}
              title={`${worker.name}: ${worker.state ?? ""}`}
            >
              <Glyph tone={toneOf(worker.state)} />
              <span class="clipped">{worker.name}</span>
            </a>
            <div class="lot">
              <Room
                worker={worker}
                type={type}
                scale={scale}
                sought={workerMatches(worker, find) ? undefined : find}
              />
              {worker.state !== "busy" && worker.state !== "idle" && (
                <span class="tag">{worker.state}</span>
              )}
            </div>
          </li>
        ))}
      </ul>
    </section>
  );
}

function NodeMap({ workers, type }: { workers: Worker[]; type: string }) {
  const { find = "", fleet, order } = usePlace().query;
  const paging = usePaging(JSON.stringify([find, fleet, order, type]));
  const all = groupByNode(workers, type);
  const isWanted = (worker: Worker) =>
    amountOf(worker.capacity, type) > 0 &&
    (!fleet || worker.fleet === fleet) &&
    (workerMatches(worker, find) || worker.occupants.some((it) => occupantMatches(it, find)));
  const nodes = all
    .map((node) => ({ ...node, workers: node.workers.filter(isWanted) }))
    .filter((node) => node.workers.length > 0);
  if (order === "fullest") nodes.sort((a, b) => fullness(b) - fullness(a));

  const total = sum(nodes, (node) => node.workers.length);
  const from = paging.cursor ?? 0;
  const to = Math.min(from + WORKERS_PER_PAGE, total);
  return (
    <>
      <Packing nodes={nodes} type={type} />
      {total === 0 && <Empty>No worker with {typeLabel(type)} matches.</Empty>}
      <div class="node-map">
        {pageOf(nodes, from, WORKERS_PER_PAGE).map((node) => (
          <NodeCard key={node.name} node={node} type={type} find={find} />
        ))}
      </div>
      <Pager paging={paging} next={to < total ? to : undefined}>
        Workers {count(Math.min(from + 1, to))} to {count(to)} of {count(total)}
      </Pager>
    </>
  );
}

export function Nodes() {
  const { fleet, order = "" } = usePlace().query;
  const live = useLoaded("", readWorkers, { when: (news) => news.workers });
  const types = new Set(live.data?.flatMap(({ capacity }) => typesOf(capacity)));
  const [type, resourceChoice] = useResourceChoice([...types]);
  const tools = (
    <>
      {fleet && (
        <button
          onClick={() => setQuery({ fleet: undefined })}
          aria-label={`Show more than fleet ${fleet}`}
        >
          Fleet {fleet} ×
        </button>
      )}
      <Filter name="find" label="Node, job, queue…" />
      <Choice
        label="Order"
        value={order}
        options={[
          ["", "By name"],
          ["fullest", "Fullest first"],
        ]}
        onChange={(order) => setQuery({ order })}
      />
      {resourceChoice}
    </>
  );
  return (
    <Page title="Nodes" tools={types.size > 0 && tools}>
      <Loaded live={live}>
        {(workers) =>
          workers.length > 0 ? (
            <NodeMap workers={workers} type={type} />
          ) : (
            <div class="panel">
              <Empty command="muster worker">
                No worker has joined. Run this on each machine that is to do work.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
