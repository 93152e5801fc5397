import { oneJob } from "../../api/changes";
import { useLive } from "../../api/live";
import type { Job, TaskSpec } from "../../api/schema";
import { count, duration, jobName, pairs, shellWord, text, versionName } from "../../lib/format";
import { describeResources } from "../../lib/resources";
import { href } from "../../lib/router";
import { Events } from "../../parts/events";
import { countOf, Progress, TASK_STATES, unstartedTasks } from "../../parts/job-table";
import { Empty, Facts, Loaded, Page } from "../../parts/layout";
import { Glyph, State, toneOf } from "../../parts/state";
import { Elapsed, When } from "../../parts/time";
import { JobActions } from "./actions";
import { Failures, Timeline } from "./summary";
import { OnlyTask } from "./task";
import { Tasks } from "./tasks";
import { WithJob } from "./with-job";
import { Why } from "./why";

const describeWork = ({ command, handler }: TaskSpec) =>
  command ? command.argv.map(text).map(shellWord).join(" ") : handler && `handler ${handler}`;

function describeNeeds({ needs }: Job): string {
  return needs
    .map(({ tasks, resources, constraints, time_limit_ms }) => {
      const parts = [
        describeResources(resources),
        constraints?.size,
        pairs(constraints?.where ?? {}),
        constraints?.exclusive && "a worker to itself",
        time_limit_ms > 0 && `up to ${duration(time_limit_ms)}`,
      ];
      return (needs.length > 1 ? `${count(tasks)} × ` : "") + parts.filter(Boolean).join(", ");
    })
    .join("; ");
}

function Particulars({ job }: { job: Job }) {
  const { routing, gang, spec, waiting_on } = job;
  const work = spec && describeWork(spec);
  return (
    <Facts
      facts={{
        Id: String(job.id),
        User: job.user,
        Queue: <a href={href(["jobs"], { queue: job.queue })}>{job.queue}</a>,
        Priority: job.priority,
        Submitted: <When unixMs={job.submitted_unix_ms} />,
        Elapsed: <Elapsed fromUnixMs={job.submitted_unix_ms} toUnixMs={job.finished_unix_ms} />,
        "Each task needs": describeNeeds(job),
        Retries: spec?.retries,
        Gang:
          gang &&
          [
            `${count(job.tasks)} members`,
            gang.spread && "one a node",
            gang.same && `same ${gang.same}`,
          ]
            .filter(Boolean)
            .join(", "),
        Deployment: routing && (routing.deployment !== "default" || routing.version) && (
          <a href={href(["rollouts", routing.deployment])}>
            {routing.deployment}
            {routing.version !== undefined && `, pinned to ${versionName(routing.version)}`}
          </a>
        ),
        After: waiting_on.length > 0 && (
          <span class="samples">
            {waiting_on.map((id) => (
              <a key={id} href={href(["jobs", id])}>
                job {id}
              </a>
            ))}
          </span>
        ),
        Tags: pairs(job.tags),
        Targets: job.build?.targets.join(" "),
        Runs: work && (
          <code class="excerpt" title={work}>
            {work}
          </code>
        ),
      }}
    />
  );
}

function Counts({ job }: { job: Job }) {
  return (
    <>
      <ul class="legend" aria-label="Tasks by state">
        {TASK_STATES.filter((state) => countOf(job, state) > 0).map((state) => (
          <li key={state}>
            <Glyph tone={toneOf(state)} />
            <b>{count(countOf(job, state))}</b> {state}
          </li>
        ))}
      </ul>
      <Progress job={job} />
    </>
  );
}

function Details({ job }: { job: Job }) {
  const summary = useLive(
    "GET /v1/jobs/{job}/summary",
    { job: String(job.id) },
    { when: oneJob(job.id), everyMs: job.finished_unix_ms ? undefined : 5000 },
  );
  return (
    <Loaded live={summary}>
      {(summary) => (
        <>
          {summary.failures.length > 0 && <Failures summary={summary} />}
          {summary.timeline.some((slice) => Object.values(slice).some(Boolean)) && (
            <Timeline summary={summary} />
          )}
        </>
      )}
    </Loaded>
  );
}

function JobView({ job }: { job: Job }) {
  // The server shows a job's command to just those who may read its tasks and change it.
  const isOpenToCaller = job.spec !== undefined;
  return (
    <Page
      title={jobName(job.id, job.name)}
      trail={[{ label: "Jobs", href: href(["jobs"]) }]}
      badge={<State state={job.state} />}
      tools={isOpenToCaller && <JobActions job={job} />}
    >
      <div class="panel progress">
        {job.tasks > 1 && <Counts job={job} />}
        <Particulars job={job} />
      </div>
      {isOpenToCaller ? (
        <>
          {unstartedTasks(job) > 0 && <Why job={job.id} />}
          {job.tasks === 1 ? (
            <OnlyTask job={job} />
          ) : (
            <>
              <Details job={job} />
              <Tasks job={job} />
            </>
          )}
          <Events subject="job" name={String(job.id)} when={oneJob(job.id)} />
        </>
      ) : (
        <div class="panel">
          <Empty>
            Only {job.user} and the admins of {job.queue} can see this job's tasks and logs.
          </Empty>
        </div>
      )}
    </Page>
  );
}

export function JobPage({ job }: { job: string }) {
  return <WithJob job={job}>{(job) => <JobView key={job.id} job={job} />}</WithJob>;
}
