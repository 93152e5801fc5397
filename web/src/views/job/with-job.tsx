import type { ComponentChildren } from "preact";
import { anyJob, oneJob } from "../../api/changes";
import { useLive } from "../../api/live";
import type { Job } from "../../api/schema";
import { href } from "../../lib/router";
import { Loaded, Page, Problem } from "../../parts/layout";

interface WithJobProps {
  /** An id, or a name, which may come to mean a newer job. */
  job: string;
  children: (job: Job) => ComponentChildren;
}

export function WithJob({ job, children }: WithJobProps) {
  const when = /^\d+$/.test(job) ? oneJob(Number(job)) : anyJob;
  const live = useLive("GET /v1/jobs/{job}", { job }, { when });
  if (live.data || !live.error) return <Loaded live={live}>{children}</Loaded>;
  return (
    <Page title={job} trail={[{ label: "Jobs", href: href(["jobs"]) }]}>
      <Problem error={live.error} />
    </Page>
  );
}
