import { call } from "../../api/client";
import type { Job } from "../../api/schema";
import { jobName, plural } from "../../lib/format";
import { Action, CheckField, NumberField, readNumber, type Question } from "../../parts/confirm";
import { countOf, endedTasks } from "../../parts/job-table";

export function cancelling(job: Job, task?: number): Question {
  const name = jobName(job.id, job.name);
  const isWhole = task === undefined || job.gang !== undefined;
  return {
    title: isWhole ? `Cancel ${name}?` : `Cancel task ${task} of ${name}?`,
    verb: isWhole ? "Cancel the job" : "Cancel the task",
    isDestructive: true,
    body: (
      <p>
        {isWhole
          ? `This ends its ${plural(job.tasks - endedTasks(job), "unfinished task")}.`
          : "The job's other tasks go on."}{" "}
        What is running gets SIGTERM, and SIGKILL after its grace.
      </p>
    ),
    run: async () => {
      const answer = await call("POST /v1/jobs/{job}/cancel", { job: String(job.id), task });
      const verb = answer.stopping ? "Stopping" : "Cancelled";
      return { done: `${verb} ${plural(answer.cancelled + answer.stopping, "task")}.` };
    },
  };
}

function retrying(job: Job): Question {
  const [failed, cancelled] = [countOf(job, "failed"), countOf(job, "cancelled")];
  return {
    title: `Retry ${jobName(job.id, job.name)}?`,
    verb: "Retry",
    body: (
      <>
        <p>
          {job.gang
            ? "A gang runs again whole."
            : "These begin a new run. Tasks that succeeded are left alone."}
        </p>
        {failed > 0 && <CheckField name="failed" label={plural(failed, "failed task")} initial />}
        {cancelled > 0 && (
          <CheckField
            name="cancelled"
            label={plural(cancelled, "cancelled task")}
            initial={!failed}
          />
        )}
        <div class="fields">
          <NumberField name="cpu" label="CPUs" hint="as before" min={0.001} />
          <NumberField name="memory" label="Memory, GiB" hint="as before" min={0.001} />
          <NumberField name="time" label="Time, minutes" hint="as before" min={0.001} />
        </div>
      </>
    ),
    run: async (fields) => {
      const { retried, warnings } = await call("POST /v1/jobs/{job}/retry", {
        job: String(job.id),
        failed: fields.has("failed"),
        cancelled: fields.has("cancelled"),
        cpu_millis: readNumber(fields, "cpu", 1000),
        memory_bytes: readNumber(fields, "memory", 2 ** 30),
        time_limit_ms: readNumber(fields, "time", 60_000),
      });
      return { done: `Retrying ${plural(retried, "task")}.`, warnings };
    },
  };
}

export function JobActions({ job }: { job: Job }) {
  return (
    <>
      {countOf(job, "failed", "cancelled") > 0 && <Action label="Retry" question={retrying(job)} />}
      {job.finished_unix_ms === 0 && <Action label="Cancel" question={cancelling(job)} />}
    </>
  );
}
