import type { Deployment, Sample, Version } from "../../api/schema";
import { useIsAdmin } from "../../api/session";
import { count, decimal, duration, percent, plural, versionName } from "../../lib/format";
import { fraction } from "../../lib/numbers";
import { href } from "../../lib/router";
import { Action } from "../../parts/confirm";
import { Figure, Panel } from "../../parts/layout";
import { Count, Table } from "../../parts/table";
import { promoting } from "./actions";

const failureRate = (sample: Sample | undefined) =>
  sample?.attempts ? percent(fraction(sample.failures, sample.attempts)) : "–";

const meanTime = ({ lifetime, run_us }: Version) =>
  lifetime?.attempts ? duration(run_us / 1000 / lifetime.attempts) : "–";

function Failures({ label, sample }: { label: string; sample: Sample | undefined }) {
  return (
    <Figure
      label={label}
      note={
        sample?.attempts
          ? `${count(sample.failures)} of ${plural(sample.attempts, "attempt")}`
          : "no attempts yet"
      }
    >
      {failureRate(sample)}
    </Figure>
  );
}

function Promote({ deployment, version }: { deployment: Deployment; version: string }) {
  return useIsAdmin() ? (
    <Action label="Make current" question={promoting(deployment, version)} />
  ) : null;
}

interface SideProps {
  deployment: Deployment;
  name: string;
  /** Of all tasks, in percent. */
  share: number;
}

/** Both sides have the same figures in the same places, so that the eye can compare them. */
export function Side({ deployment, name, share }: SideProps) {
  const version = name
    ? deployment.versions.find((it) => it.name === name)
    : deployment.unversioned;
  const isCurrent = name === deployment.ramp?.current;
  return (
    <Panel
      title={versionName(name)}
      note={isCurrent ? "current" : "ramping"}
      tools={
        <>
          <a href={href(["nodes"], { find: `${deployment.name}:${name}` })}>Its workers</a>
          {!isCurrent && <Promote deployment={deployment} version={name} />}
        </>
      }
    >
      {version?.workers === 0 && share > 0 && (
        <p class="callout tone-queued">It has no workers, so its tasks wait.</p>
      )}
      <dl class="side">
        <Figure label="Share of tasks">{decimal(share)}%</Figure>

        <Figure label="Workers">{count(version?.workers ?? 0)}</Figure>
        <Figure label="Running">{count(version?.running ?? 0)}</Figure>
        <Figure
          label="Backlog"
          note={version?.pinned_jobs ? plural(version.pinned_jobs, "pinned job") : ""}
        >
          {count(version?.backlog ?? 0)}
        </Figure>
        <Figure label="Mean run time">{version ? meanTime(version) : "–"}</Figure>
        <Failures label="Failed" sample={version?.lifetime} />
        {deployment.rollout && <Failures label="Failed in this step" sample={version?.trial} />}
      </dl>
    </Panel>
  );
}

export function OtherVersions({ deployment }: { deployment: Deployment }) {
  const { ramp, versions, unversioned } = deployment;
  const isInUse = unversioned && unversioned.workers + unversioned.pinned_jobs > 0;
  const others = [...versions.toReversed(), ...(isInUse ? [unversioned] : [])].filter(
    ({ name }) => name !== ramp?.current && name !== ramp?.ramping,
  );
  const isAdmin = useIsAdmin();
  if (others.length === 0) return null;
  return (
    <Panel title="Other versions">
      <Table
        label="Other versions"
        rows={others}
        rowKey={({ name }) => name}
        columns={[
          { title: "Version", cell: ({ name }) => <b class="clipped">{versionName(name)}</b> },
          { title: "Status", cell: ({ status }) => status },
          { title: "Workers", kind: "number", cell: ({ workers }) => <Count value={workers} /> },
          {
            title: "Running",
            kind: "number",
            isMinor: true,
            cell: (it) => <Count value={it.running} />,
          },
          {
            title: "Pinned jobs",
            kind: "number",
            isMinor: true,
            cell: (it) => <Count value={it.pinned_jobs} />,
          },
          {
            title: "Failed",
            kind: "number",
            isMinor: true,
            cell: (it) => failureRate(it.lifetime),
          },
          { title: "Mean run time", kind: "number", isMinor: true, cell: meanTime },
          isAdmin && {
            title: "Action",
            kind: "number",
            cell: ({ name }) => <Promote deployment={deployment} version={name} />,
          },
        ]}
      />
    </Panel>
  );
}
