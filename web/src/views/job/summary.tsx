import type { JobSummary, JobSummary_Slice } from "../../api/schema";
import { count, duration } from "../../lib/format";
import { greatest, sum } from "../../lib/numbers";
import { href } from "../../lib/router";
import { Bar } from "../../parts/bar";
import { Chart, type Series } from "../../parts/chart";
import { Panel } from "../../parts/layout";
import { None, Table } from "../../parts/table";
import { describeCause } from "./outcome";

const SAMPLES_SHOWN = 6;

const ENDINGS: (Omit<Series, "values"> & { field: keyof JobSummary_Slice })[] = [
  { field: "succeeded", label: "Succeeded", tone: "succeeded", stroke: "area" },
  { field: "failed", label: "Failed", tone: "failed", stroke: "dashed" },
  { field: "retried", label: "Retried", tone: "queued", stroke: "dotted" },
  { field: "cancelled", label: "Cancelled", tone: "cancelled", stroke: "line" },
];

export function Timeline({ summary }: { summary: JobSummary }) {
  const { timeline, start_unix_ms, step_ms } = summary;
  const unixMs = [0, ...timeline].map((_, index) => start_unix_ms + index * step_ms);
  const running = timeline.map((slice) => slice.running);
  // Totals read the same at any step, where counts by slice would be noise for a small job.
  const endings = ENDINGS.filter(
    ({ field }) => field === "succeeded" || sum(timeline, (slice) => slice[field]) > 0,
  ).map(({ field, ...look }) => {
    let total = 0;
    return { ...look, values: [0, ...timeline.map((slice) => (total += slice[field]))] };
  });
  return (
    <Panel title="Timeline" note={`in steps of ${duration(step_ms)}`}>
      <div class="columns">
        <Chart
          label="Tasks running at once"
          unixMs={unixMs}
          unit="tasks"
          series={[
            { label: "Running at once", tone: "running", stroke: "area", values: [0, ...running] },
          ]}
          summary={{ caption: "at the peak", values: [greatest(running, (value) => value)] }}
        />
        <Chart
          label="Tasks that have ended"
          unixMs={unixMs}
          unit="tasks"
          series={endings}
          summary={{ caption: "in all runs", values: [] }}
        />
      </div>
    </Panel>
  );
}

export function Failures({ summary: { job, failures } }: { summary: JobSummary }) {
  const total = sum(failures, ({ tasks }) => tasks);
  return (
    <Panel title="Failures by cause">
      <Table
        label="Failures by cause"
        rows={failures}
        rowKey={(failure) => failures.indexOf(failure)}
        columns={[
          { title: "Cause", cell: (failure) => <b>{describeCause(failure)}</b> },
          { title: "Tasks", kind: "number", cell: ({ tasks }) => count(tasks) },
          {
            title: "Share",
            isMinor: true,
            cell: ({ tasks }) => (
              <Bar
                total={total}
                label={`${count(tasks)} of ${count(total)}`}
                segments={[{ tone: "failed", pattern: "hatched", value: tasks }]}
              />
            ),
          },
          {
            title: "First message",
            kind: "prose",
            isMinor: true,
            cell: ({ message }) => (message ? <span class="excerpt">{message}</span> : <None />),
          },
          {
            title: "Logs of tasks",
            cell: ({ samples, tasks }) => (
              <span class="samples">
                {samples.slice(0, SAMPLES_SHOWN).map((task) => (
                  <a key={task} href={href(["jobs", job, task])} aria-label={`Log of task ${task}`}>
                    {task}
                  </a>
                ))}
                {tasks > SAMPLES_SHOWN && (
                  <span class="quiet">and {count(tasks - SAMPLES_SHOWN)} more</span>
                )}
              </span>
            ),
          },
        ]}
      />
    </Panel>
  );
}
