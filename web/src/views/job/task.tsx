import { oneJob } from "../../api/changes";
import { useLive } from "../../api/live";
import type { Attempt, Job, Task } from "../../api/schema";
import { bytes, jobName, text } from "../../lib/format";
import { href } from "../../lib/router";
import { Action } from "../../parts/confirm";
import { Empty, Facts, Loaded, Page, Panel } from "../../parts/layout";
import { State } from "../../parts/state";
import { None, Table } from "../../parts/table";
import { When } from "../../parts/time";
import { cancelling } from "./actions";
import { Log } from "./log";
import { describeCause } from "./outcome";
import { inputOf, RunTime, WorkerLink } from "./tasks";
import { WithJob } from "./with-job";
import { Why } from "./why";

const RESULT_SHOWN = 4096;

function Attempts({ history }: { history: Attempt[] }) {
  return (
    <Panel title="Attempts">
      <Table
        label="Attempts"
        rows={history}
        rowKey={({ number }) => number}
        columns={[
          { title: "Attempt", kind: "number", cell: ({ number }) => number },
          { title: "Run", kind: "number", isMinor: true, cell: ({ run }) => run },
          { title: "State", cell: ({ state }) => <State state={state} /> },
          {
            title: "Cause",
            kind: "prose",
            cell: ({ outcome }) => (
              <>
                {describeCause(outcome) || <None />} <span class="quiet">{outcome?.message}</span>
              </>
            ),
          },
          { title: "Worker", isMinor: true, cell: ({ worker }) => <WorkerLink name={worker} /> },
          history.some(({ version }) => version) && {
            title: "Version",
            isMinor: true,
            cell: ({ version }) => version,
          },
          {
            title: "Started",
            kind: "number",
            isMinor: true,
            cell: ({ started_unix_ms: ms }) => (ms ? <When unixMs={ms} /> : <None />),
          },
          { title: "Ran for", kind: "number", cell: (attempt) => <RunTime attempt={attempt} /> },
          {
            title: "Peak memory",
            kind: "number",
            isMinor: true,
            cell: ({ outcome }) =>
              outcome?.peak_memory_bytes ? bytes(outcome.peak_memory_bytes) : <None />,
          },
        ]}
      />
    </Panel>
  );
}

function useTask(job: Job, number: number) {
  const request = { job: String(job.id), from_task: number, limit: 1 };
  const live = useLive("GET /v1/jobs/{job}/tasks", request, { when: oneJob(job.id) });
  return { live, task: live.data?.tasks.find(({ task }) => task === number) };
}

function TaskPanels({ job, task }: { job: Job; task: Task }) {
  const result = text(task.outcome?.result);
  const facts = {
    Input: inputOf(task) && <code>{inputOf(task)}</code>,
    Rank: task.rank?.toString(),
    // An attempt's own cause is in the table.
    Cause: task.history.length === 0 && describeCause(task.outcome),
    Message: task.history.length === 0 && task.outcome?.message,
    Result: result && (
      <code>
        {result.slice(0, RESULT_SHOWN)}
        {result.length > RESULT_SHOWN && "…"}
      </code>
    ),
  };
  return (
    <>
      {Object.values(facts).some(Boolean) && (
        <div class="panel">
          <Facts facts={facts} />
        </div>
      )}
      {task.history.length > 0 && <Attempts history={task.history} />}
      <Log job={job.id} task={task} />
    </>
  );
}

/** For a job of one task, whose page has room for all of it. */
export function OnlyTask({ job }: { job: Job }) {
  const { live, task } = useTask(job, job.first_task);
  return <Loaded live={live}>{() => task && <TaskPanels job={job} task={task} />}</Loaded>;
}

function TaskOfJob({ job, number }: { job: Job; number: number }) {
  const { live, task } = useTask(job, number);
  const isUnstarted = ["waiting", "queued", "assigned"].includes(task?.state ?? "");
  return (
    <Page
      title={`Task ${number}`}
      trail={[
        { label: "Jobs", href: href(["jobs"]) },
        { label: jobName(job.id, job.name), href: href(["jobs", job.id]) },
      ]}
      badge={task && <State state={task.state} />}
      tools={
        (isUnstarted || task?.state === "running") && (
          <Action label="Cancel" question={cancelling(job, number)} />
        )
      }
    >
      {isUnstarted && <Why job={job.id} task={number} />}
      <Loaded live={live}>
        {() =>
          task ? <TaskPanels job={job} task={task} /> : <Empty>The job has no such task.</Empty>
        }
      </Loaded>
    </Page>
  );
}

export function TaskPage({ job, task }: { job: string; task: number }) {
  return <WithJob job={job}>{(job) => <TaskOfJob job={job} number={task} />}</WithJob>;
}
