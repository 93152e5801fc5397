import { call } from "../api/client";
import { useLive } from "../api/live";
import type { Fleet } from "../api/schema";
import { useIsAdmin } from "../api/session";
import { capitalised, count, plural } from "../lib/format";
import { extent, sum } from "../lib/numbers";
import { href } from "../lib/router";
import { Bar, fillClass, Key, type Segment } from "../parts/bar";
import { Action, NumberField, readNumber, type Question } from "../parts/confirm";
import { Events } from "../parts/events";
import { Empty, Facts, Loaded, Page, Panel } from "../parts/layout";
import { When } from "../parts/time";

const MAX_SIZE = 100_000;
// Room on the scale for the demand that a fleet cannot meet.
const HEADROOM = 1.2;

const scaling = ({ name, desired, autoscale }: Fleet): Question => ({
  title: `Scale ${name}?`,
  verb: "Scale",
  body: (
    <>
      <p>
        {autoscale ? "This stops its autoscaling" : "This overrides its file"} until the next{" "}
        <code>muster fleet apply</code>. Busy workers finish their tasks before they leave.
      </p>
      <NumberField name="size" label="Workers" initial={desired} max={MAX_SIZE} isWhole />
    </>
  ),
  run: async (fields) => {
    const size = readNumber(fields, "size") ?? desired;
    await call("POST /v1/fleets/{name}/scale", { name, size });
    return { done: `${name} is to have ${plural(size, "worker")}.` };
  },
});

function describeSizing({ size_by_hand, autoscale, size = 0 }: Fleet): string {
  if (size_by_hand !== undefined) return `${count(size_by_hand)}, by hand`;
  if (!autoscale) return `${count(size)}, fixed`;
  return `${count(autoscale.min)} to ${count(autoscale.max)}, by demand`;
}

type Part = Segment & { label: string };

interface RowProps {
  name: string;
  parts: Part[];
  scale: number;
  max?: number;
  /** What it is that runs off the scale, in words. */
  overflow?: string;
}

function Row({ name, parts, scale, max, overflow }: RowProps) {
  const total = sum(parts, ({ value }) => value);
  const label = parts.map(({ value, label }) => `${count(value)} ${label}`).join(", ");
  const rest: Segment = { tone: "queued", pattern: "hatched", value: overflow ? scale - total : 0 };
  return (
    <div class="comparison">
      <span class="quiet">{name}</span>
      <b>
        {count(total)}
        {overflow && "+"}
      </b>
      <div class="share">
        <Bar segments={[...parts, rest]} total={scale} label={label} />
        {max !== undefined && <span class="limit" style={{ left: extent(max, scale) }} />}
      </div>
      <ul class="legend">
        {parts
          .filter(({ value }) => value > 0)
          .map((part) => (
            <Key key={part.label} swatch={fillClass(part)}>
              <b>{count(part.value)}</b> {part.label}
            </Key>
          ))}
        {overflow && <Key swatch={fillClass(rest)}>{overflow}</Key>}
        {max !== undefined && <Key swatch="limit">at most {count(max)}</Key>}
      </ul>
    </div>
  );
}

function SizeAgainstDemand({ fleet }: { fleet: Fleet }) {
  const size: Part[] = [
    { label: "busy", tone: "running", value: fleet.busy },
    { label: "idle", tone: "idle", pattern: "pale", value: fleet.idle },
    { label: "starting", tone: "idle", pattern: "hatched", value: fleet.starting },
    { label: "leaving", tone: "leaving", value: fleet.draining + fleet.stopping },
  ];
  const working = Math.min(fleet.busy, fleet.demand);
  const demand: Part[] = [
    { label: "for running tasks", tone: "running", value: working },
    { label: "for queued tasks", tone: "queued", pattern: "pale", value: fleet.demand - working },
  ];
  const max = fleet.size_by_hand === undefined ? fleet.autoscale?.max : undefined;
  const largest = Math.max(
    sum(size, ({ value }) => value),
    fleet.demand,
    max ?? 0,
    1,
  );
  const overflow =
    fleet.unserved_tasks > 0
      ? `and ${plural(fleet.unserved_tasks, "task")} that its limit or their quotas hold back`
      : undefined;
  return (
    <>
      <Row name="Size" parts={size} scale={HEADROOM * largest} max={max} />
      <Row name="Demand" parts={demand} scale={HEADROOM * largest} overflow={overflow} />
    </>
  );
}

function FleetPanel({ fleet }: { fleet: Fleet }) {
  const { name, deployment, version, problem, next_start_unix_ms } = fleet;
  return (
    <Panel
      title={name}
      note={fleet.deleting && "deleted, and goes with its last worker"}
      tools={
        <>
          <a href={href(["nodes"], { fleet: name })}>On {plural(fleet.nodes, "node")}</a>
          {useIsAdmin() && !fleet.deleting && <Action label="Scale" question={scaling(fleet)} />}
        </>
      }
    >
      <SizeAgainstDemand fleet={fleet} />

      {problem && (
        <p class="callout tone-failed">
          {problem}
          {next_start_unix_ms > 0 && (
            <>
              {" "}
              (next start <When unixMs={next_start_unix_ms} />)
            </>
          )}
        </p>
      )}
      <Facts
        facts={{
          Sizing: describeSizing(fleet),
          Desired: count(fleet.desired),
          Deployment: (
            <a href={href(["rollouts", deployment])}>{deployment + (version && `:${version}`)}</a>
          ),
          Provider: `${fleet.provider}, ${fleet.scheduling ?? "packed"}`,
          Outdated: fleet.outdated > 0 && plural(fleet.outdated, "worker"),
        }}
      />
      {fleet.reason && (
        <p class="quiet">
          {capitalised(fleet.reason)} (<When unixMs={fleet.scaled_unix_ms} />)
        </p>
      )}
    </Panel>
  );
}

export function Fleets() {
  const live = useLive("GET /v1/fleets", {}, { when: (news) => news.fleets, everyMs: 5000 });
  return (
    <Page title="Fleets">
      <Loaded live={live}>
        {({ fleets }) =>
          fleets.length === 0 ? (
            <div class="panel">
              <Empty command="muster fleet apply fleet.yaml">
                There are no fleets. A fleet starts workers when tasks wait, and stops them when
                they are idle.
              </Empty>
            </div>
          ) : (
            <div class="columns main-and-side">
              <div class="stack">
                {fleets.map((fleet) => (
                  <FleetPanel key={fleet.name} fleet={fleet} />
                ))}
              </div>
              <Events subject="fleet" />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
