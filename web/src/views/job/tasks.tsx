import { oneJob } from "../../api/changes";
import { useLoaded } from "../../api/live";
import { readTasks } from "../../api/pages";
import type { Attempt, Job, Task } from "../../api/schema";
import { capitalised, clockTime, count, duration, text } from "../../lib/format";
import { extent, greatest } from "../../lib/numbers";
import { href, setQuery, usePlace } from "../../lib/router";
import { fillClass, fillOfTasks } from "../../parts/bar";
import { Choice, Filter } from "../../parts/controls";
import { countOf, TASK_STATES } from "../../parts/job-table";
import { Empty, Loaded, Panel } from "../../parts/layout";
import { State } from "../../parts/state";
import { Count, None, Pager, Table, usePaging } from "../../parts/table";
import { Elapsed, useNow } from "../../parts/time";
import { describeCause } from "./outcome";

const PAGE_SIZE = 20;

export const inputOf = (task: Task) => task.action?.target ?? text(task.input);

export const WorkerLink = ({ name }: { name: string }) => (
  <a class="clipped" href={href(["nodes", name])}>
    {name}
  </a>
);

export function RunTime({ attempt }: { attempt: Attempt | undefined }) {
  if (!attempt?.started_unix_ms) return <None />;
  if (attempt.state !== "running") return <>{duration((attempt.outcome?.run_us ?? 0) / 1000)}</>;
  return <Elapsed fromUnixMs={attempt.started_unix_ms} toUnixMs={0} />;
}

function TaskTable({ job, tasks }: { job: Job; tasks: Task[] }) {
  const now = useNow();
  const endOf = (attempt: Attempt) => attempt.finished_unix_ms || now;
  // The axis spans this page's attempts. Over the whole of a long job they would be specks.
  const attempts = tasks.flatMap(({ history }) => history).filter((it) => it.started_unix_ms > 0);
  const to = greatest(attempts, endOf);
  const span = greatest(attempts, (attempt) => to - attempt.started_unix_ms);

  const drawAttempt = (attempt: Attempt) => (
    <span
      key={attempt.number}
      class={fillClass(fillOfTasks(attempt.state))}
      title={`Attempt ${attempt.number} began at ${clockTime(attempt.started_unix_ms)}: ${attempt.state ?? ""}`}
      style={{
        left: extent(attempt.started_unix_ms - (to - span), span),
        width: extent(endOf(attempt) - attempt.started_unix_ms, span),
      }}
    />
  );
  return (
    <Table
      label="Tasks"
      rows={tasks}
      rowKey={({ task }) => task}
      columns={[
        {
          title: "Log",
          cell: ({ task }) => <a href={href(["jobs", job.id, task])}>Task {task}</a>,
        },
        job.gang !== undefined && { title: "Rank", kind: "number", cell: ({ rank }) => rank },
        tasks.some(inputOf) && {
          title: "Input",
          isMinor: true,
          cell: (task) => <code class="clipped">{inputOf(task)}</code>,
        },
        {
          title: "State",
          cell: ({ state, outcome }) => (
            <>
              <State state={state} />
              {outcome?.reason && <span class="quiet minor"> · {describeCause(outcome)}</span>}
            </>
          ),
        },
        {
          title: span ? `From ${clockTime(to - span)}, for ${duration(span)}` : "When",
          kind: "wide",
          cell: ({ history }) => <div class="attempts">{history.map(drawAttempt)}</div>,
        },
        {
          title: "Ran for",
          kind: "number",
          isMinor: true,
          cell: ({ history }) => <RunTime attempt={history.at(-1)} />,
        },
        {
          title: "Attempts",
          kind: "number",
          isMinor: true,
          cell: ({ attempts }) => <Count value={attempts} />,
        },
        {
          title: "Worker",
          isMinor: true,
          cell: ({ worker }) => (worker ? <WorkerLink name={worker} /> : <None />),
        },
        tasks.some(({ version }) => version) && {
          title: "Version",
          isMinor: true,
          cell: ({ version }) => version,
        },
      ]}
    />
  );
}

export function Tasks({ job }: { job: Job }) {
  const { state = "", from = "" } = usePlace().query;
  const paging = usePaging(`${state} ${from}`);
  const request = {
    job: String(job.id),
    states: TASK_STATES.filter((each) => each === state),
    from_task: paging.cursor ?? (/^\d{1,15}$/.test(from) ? Number(from) : undefined),
    limit: PAGE_SIZE,
  };
  const live = useLoaded(JSON.stringify(request), (signal) => readTasks(request, signal), {
    when: oneJob(job.id),
  });
  const offered = TASK_STATES.filter((each) => each === state || countOf(job, each) > 0);
  return (
    <Panel
      title="Tasks"
      note={count(job.tasks)}
      tools={
        <>
          {job.tasks > PAGE_SIZE && <Filter name="from" label="From task number" />}
          <Choice
            label="State"
            value={state}
            options={["", ...offered].map((each) => [each, capitalised(each || "all")])}
            onChange={(state) => setQuery({ state })}
          />
        </>
      }
    >
      <Loaded live={live}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <TaskTable job={job} tasks={items} />
            ) : (
              next === undefined && <Empty>No task matches.</Empty>
            )}
            <Pager paging={paging} next={next}>
              {next !== undefined &&
                items.length < PAGE_SIZE &&
                `The search has reached task ${next}, and more may follow.`}
            </Pager>
          </>
        )}
      </Loaded>
    </Panel>
  );
}
