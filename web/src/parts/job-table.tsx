import type { Job, TaskState } from "../api/schema";
import { count, jobName } from "../lib/format";
import { sum } from "../lib/numbers";
import { href } from "../lib/router";
import { Bar, fillOfTasks } from "./bar";
import { State } from "./state";
import { Count, Table } from "./table";
import { Elapsed, When } from "./time";

/** In the order in which a job's bar fills. */
export const TASK_STATES: TaskState[] = [
  "succeeded",
  "failed",
  "cancelled",
  "running",
  "assigned",
  "queued",
  "waiting",
];

export const countOf = (job: Job, ...states: TaskState[]) =>
  sum(states, (state) => job.counts?.[state] ?? 0);

export const endedTasks = (job: Job) => countOf(job, "succeeded", "failed", "cancelled");
export const unstartedTasks = (job: Job) => countOf(job, "assigned", "queued", "waiting");

/** Tasks that have not started are left as the bar's empty track. */
export function Progress({ job }: { job: Job }) {
  const present = TASK_STATES.filter((state) => countOf(job, state) > 0);
  return (
    <Bar
      total={job.tasks}
      label={present.map((state) => `${count(countOf(job, state))} ${state}`).join(", ")}
      segments={TASK_STATES.slice(0, TASK_STATES.indexOf("running") + 1).map((state) => ({
        ...fillOfTasks(state),
        value: countOf(job, state),
      }))}
    />
  );
}

export function JobLink({ id, name }: { id: number; name: string }) {
  return (
    <a class="clipped" href={href(["jobs", id])} title={name}>
      {jobName(id, name)}
    </a>
  );
}

export function JobTable({ jobs, isBrief }: { jobs: Job[]; isBrief?: boolean }) {
  return (
    <Table
      label="Jobs"
      rows={jobs}
      rowKey={(job) => job.id}
      columns={[
        !isBrief && { title: "Id", kind: "number", isMinor: true, cell: (job) => job.id },
        { title: "Job", cell: (job) => <JobLink id={job.id} name={job.name} /> },
        { title: "State", cell: (job) => <State state={job.state} /> },
        { title: "Progress", kind: "wide", cell: (job) => <Progress job={job} /> },
        {
          title: "Ended",
          kind: "number",
          isMinor: true,
          cell: (job) => (
            <>
              {count(endedTasks(job))} <span class="quiet">of {count(job.tasks)}</span>
            </>
          ),
        },
        {
          title: "Failed",
          kind: "number",
          isMinor: true,
          cell: (job) => <Count value={countOf(job, "failed")} />,
        },
        {
          title: "Queue",
          isMinor: true,
          cell: (job) => <span class="clipped">{job.queue}</span>,
        },
        !isBrief && {
          title: "User",
          isMinor: true,
          cell: (job) => <span class="clipped">{job.user}</span>,
        },
        !isBrief && {
          title: "Submitted",
          kind: "number",
          isMinor: true,
          cell: (job) => <When unixMs={job.submitted_unix_ms} />,
        },
        !isBrief && {
          title: "Elapsed",
          kind: "number",
          isMinor: true,
          cell: (job) => (
            <Elapsed fromUnixMs={job.submitted_unix_ms} toUnixMs={job.finished_unix_ms} />
          ),
        },
      ]}
    />
  );
}
